name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install PyTorch for the CPU
        run: python -m venv .venv && .venv/bin/pip install torch torchvision --index-url https://download.pytorch.org/whl/cpu
      - run: .ci/run

  laptop:
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install . hypothesis pytest
      - run: ccl doctor
      - name: Test what depends on the system
        run: python -m pytest tests/platforms tests/store tests/jobs tests/cli tests/test_stored_formats.py

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: docker build --tag ccl-lab .
      - name: Become healthy without a network
        run: |
          docker run --detach --name lab --network none ccl-lab
          timeout 120 sh -c 'until docker ps --filter health=healthy --quiet | grep -q .; do sleep 2; done'
      - name: Train, then stop cleanly
        run: |
          docker exec lab ccl train --method er --epochs 1
          docker stop lab
          test "$(docker inspect --format '{{.State.ExitCode}}' lab)" = 0
