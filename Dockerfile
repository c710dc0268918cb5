# Any Debian image whose `python` is 3.11 or later, with venv
ARG BASE=python:3.11-slim-bookworm
# "cpu", or a CUDA build of PyTorch such as "cu130"
ARG TORCH=cpu

FROM ${BASE} AS build
ARG TORCH
ARG TORCH_INDEX=https://download.pytorch.org/whl/${TORCH}
ENV PATH=/opt/ccl/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/src/constraints.txt
WORKDIR /src
COPY requirements.txt constraints.txt ./
# The versions come from PIP_CONSTRAINT.
# hadolint ignore=DL3013
RUN python -m venv /opt/ccl \
    && pip install --no-deps --index-url "${TORCH_INDEX}" torch torchvision \
    && pip install -r requirements.txt
COPY . .
RUN pip install --no-deps .

FROM ${BASE}
ARG TORCH
# On a GPU, Triton compiles some of PyTorch's kernels at their first use.
# hadolint ignore=DL3008
RUN if [ "$TORCH" != cpu ]; then \
        apt-get update && apt-get install -y --no-install-recommends gcc g++ libc6-dev && rm -rf /var/lib/apt/lists/*; \
    fi
RUN useradd --uid 10001 --no-create-home --home-dir /data ccl && install -d -o ccl /data
COPY --from=build /opt/ccl /opt/ccl
ENV PATH=/opt/ccl/bin:$PATH CCL_HOME=/data CCL_ADDRESS=0.0.0.0 CCL_PORT=8501 CCL_BASE_PATH=""
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8501
# An unknown path also answers 200, so the body is checked.
HEALTHCHECK --interval=15s --timeout=10s --start-period=40s CMD ["python", "-c", "import os, urllib.request as web; \
path = '/'.join(filter(None, [os.environ['CCL_BASE_PATH'].strip('/'), '_stcore/health'])); \
assert web.urlopen('http://127.0.0.1:' + os.environ['CCL_PORT'] + '/' + path).read() == b'ok'"]
ENTRYPOINT ["ccl"]
CMD ["app", "--hosted"]
