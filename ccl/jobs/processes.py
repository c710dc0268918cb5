"""The back end of sweeps and studies: a process for each core. Unlike a pool, it survives the death of a worker."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import torch

from ccl.jobs.backend import GPU_SHARE, Backend, WorkerDied
from ccl.jobs.control import Control
from ccl.methods import plugins
from ccl.store.run import Run, Standing
from ccl.training import devices

Worker = subprocess.Popen[bytes]


class Processes(Backend):
    def __init__(self, gpu_share: float = GPU_SHARE) -> None:
        self.gpu_share = gpu_share
        self._idle: list[Worker] = []

    def room(self, runs: Sequence[Run] = ()) -> int:
        configs = [run.config for run in runs]
        if configs and all(devices.pick(config.device).type == "cuda" for config in configs):
            return min(devices.cores(), torch.cuda.device_count() * int(1 / self.gpu_share))
        threads = max((config.threads or devices.default_threads(config.backbone) for config in configs), default=1)
        return max(devices.cores() // threads, 1)

    def sit(self, run: Run, control: Control) -> Standing:
        worker = self._worker()
        assert worker.stdout
        _tell(worker, {"run": str(run.path.resolve()), "gpu": control.gpu, "plugins": [*map(asdict, plugins.loaded())]})
        with ThreadPoolExecutor(1) as listener:
            answer = listener.submit(worker.stdout.readline)
            while not wait([answer], timeout=0.1).done:
                if control.stopping or control.paused:
                    _tell(worker, "stop")
                    break
        if not answer.result():
            worker.communicate()
            raise WorkerDied
        self._idle.append(worker)
        return Standing.model_validate_json(answer.result())

    def close(self) -> None:
        while self._idle:
            self._idle.pop().communicate()

    def _worker(self) -> Worker:
        with suppress(IndexError):
            return self._idle.pop()
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "ccl.jobs.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # the very code that the parent runs
            **_apart(),
        )


def _apart() -> dict[str, Any]:
    """Ctrl-C is the parent's to act on. It would otherwise break into a worker's imports."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def _tell(worker: Worker, message: object) -> None:
    assert worker.stdin
    with suppress(OSError):  # a dead worker shows by giving no answer
        worker.stdin.write(json.dumps(message).encode() + b"\n")
        worker.stdin.flush()
