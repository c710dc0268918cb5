"""The back end for a Ray cluster. Data, plug-ins and results travel through Ray, so no file system need be shared."""

import logging
import os
import socket
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import torch

from ccl.data.dataset import Dataset
from ccl.errors import UserError
from ccl.jobs.backend import GPU_SHARE, Backend, WorkerDied
from ccl.jobs.control import Control
from ccl.jobs.runner import fit
from ccl.methods import plugins
from ccl.methods.plugins import Plugin
from ccl.networks.catalog import is_large
from ccl.paths import patiently, write_whole
from ccl.settings.config import RunConfig
from ccl.store.continuation import experiment_for
from ccl.store.run import Run, RunStatus
from ccl.training import devices

Files = dict[str, bytes]

COPY_SECONDS = 120.0  # a run is copied back this often, which bounds what a dead worker or Ctrl-C can lose
MOST_IN_FLIGHT = 128  # each holds an open lock file here
QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def connected(address: str, cpus: int | None = None) -> Iterator[None]:
    """Join the cluster at `address` or, for "local", start one with `cpus` that talks over loopback alone."""
    if find_spec("ray") is None:
        raise UserError("--ray needs Ray. In CCL Lab's folder, run: pip install '.[cluster]'")
    with ExitStack() as stack:
        stack.enter_context(_environment({"RAY_USAGE_STATS_ENABLED": "0"}))
        if address == "local":
            _keep_to_loopback(stack)
            options = {
                "num_cpus": cpus or devices.cores(),
                "num_gpus": torch.cuda.device_count(),
                "resources": {"TPU": 0},  # on finding one, Ray would ask a metadata server about it
                "include_dashboard": False,
            }
        else:
            _require_answer(address)
            options = {}
        import ray

        stack.callback(ray.shutdown)
        try:
            ray.init(address, **options, **QUIET)  # type: ignore[arg-type]
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise UserError(f"Ray could not use '{address}': {error}") from error
        yield


def _keep_to_loopback(stack: ExitStack) -> None:
    # Ray listens on the machine's outer address unless this switch is off when it is first imported. Despite its
    # name it holds on Linux too.
    settings = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    # Even without dashboard and usage statistics, Ray asks three clouds' metadata addresses where it is, by plain
    # HTTP. A proxy that is a port of ours, on which nothing listens, ends those requests on this machine.
    dead_end = stack.enter_context(socket.socket())
    dead_end.bind(("127.0.0.1", 0))
    settings |= {"http_proxy": f"http://127.0.0.1:{dead_end.getsockname()[1]}", "no_proxy": "127.0.0.1,localhost"}
    stack.enter_context(_environment(settings))


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)


def _require_answer(address: str) -> None:
    """Ray itself would retry a mistyped address for minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), timeout=5).close()
    except ValueError:
        raise UserError(f"--ray takes local, auto or HOST:PORT, not '{address}'.") from None
    except OSError:
        raise UserError(f"No Ray cluster answers at {address}. Check the address, or use --ray local.") from None


class Cluster(Backend):
    """For use while `connected`. A pause takes effect when the run is next copied back."""

    def __init__(self, gpu_share: float = GPU_SHARE, copy_seconds: float = COPY_SECONDS) -> None:
        self.gpu_share, self.copy_seconds = gpu_share, copy_seconds
        self._datasets: dict[str, Any] = {}  # each is sent once
        self._sending = threading.Lock()

    def capacity(self, runs: Sequence[Run] = ()) -> int:
        import ray

        return min(int(ray.cluster_resources().get("CPU", 0)) + 1, MOST_IN_FLIGHT)

    def fit(self, run: Run, control: Control) -> RunStatus:
        import ray

        with self._sending:
            if (fingerprint := run.manifest.fingerprint) not in self._datasets:
                self._datasets[fingerprint] = ray.put(experiment_for(run.manifest, run.config).dataset)
            files = _pack([run.path / "run.json", run.events_file, *run.checkpoints.newest_first()[:1]])
            task = ray.remote(_fit).options(max_retries=0, **self._needs(run.config))
            answer = task.remote(run.id, files, self._datasets[fingerprint], plugins.loaded(), self.copy_seconds)
        run.write_status(RunStatus(status="running"))
        while not ray.wait([answer], timeout=0.2)[0]:
            if control.stopping:
                ray.cancel(answer, force=True)
                return RunStatus(status="stopped")
        return _receive(run, answer)

    def _needs(self, config: RunConfig) -> dict[str, float]:
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if config.device in ("auto", "cuda") and any(node.get("GPU") for node in nodes):
            return {"num_cpus": 1, "num_gpus": self.gpu_share}
        most = max(max(node.get("CPU", 0) for node in nodes), 1)  # a task that fits no node would wait for ever
        return {"num_cpus": min(config.threads or (most if is_large(config.backbone) else 1), most)}


def _receive(run: Run, answer: Any) -> RunStatus:
    import ray

    try:
        files, run_status = ray.get(answer)
    except ray.exceptions.WorkerCrashedError:
        raise WorkerDied from None
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        return RunStatus(status="failed", error=f"Ray could not train it: {cause} Every node needs this CCL Lab.")
    _unpack(files, run.path)
    if run.checkpoints.running.name not in files:
        patiently(lambda: run.checkpoints.running.unlink(missing_ok=True))
    return run_status


def _fit(name: str, files: Files, dataset: Dataset, sources: list[Plugin], seconds: float) -> tuple[Files, RunStatus]:
    """On a worker: train a copy of the run for a while. Returns the files that changed, and how it stands."""
    with tempfile.TemporaryDirectory(prefix="ccl-") as folder:
        path = Path(folder, name)
        path.mkdir()
        _unpack(files, path)
        run, control = Run(path), Control()
        first_step = run.history().step

        def stop_in_time() -> None:
            while not control.stopping:
                control.sleep(seconds)
                if run.history().step > first_step:  # or a slow start would be repeated for ever
                    control.stop()

        threading.Thread(target=stop_in_time, daemon=True).start()
        run_status = fit(run, control, dataset, sources)
        control.stop()
        results = _pack([run.events_file, *reversed(run.checkpoints.newest_first())])  # a state never leads the events
        kept = {key: data for key, data in results.items() if files.get(key) != data or not key.startswith("task-")}
        return kept, run_status


def _pack(paths: Iterable[Path]) -> Files:
    return {path.name: path.read_bytes() for path in paths if path.exists()}


def _unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        write_whole(folder / Path(name).name, content)
