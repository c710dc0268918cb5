"""The back end of sweeps, studies and the hosted app. Unlike a pool, it survives the death of a worker process."""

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
from ccl.store.run import Run, RunStatus
from ccl.training import devices

Worker = subprocess.Popen[bytes]

ORDERS_SECONDS = 0.1  # a pause, step or stop reaches its worker within this time


class Processes(Backend):
    def __init__(self, gpu_share: float = GPU_SHARE, niceness: int = 0, warm: int = 0) -> None:
        """A worker takes seconds to start, so `warm` of them start now."""
        self.gpu_share, self.niceness = gpu_share, niceness
        self._idle = [self._start() for _ in range(warm)]

    def capacity(self, runs: Sequence[Run] = ()) -> int:
        configs = [run.config for run in runs]
        if configs and all(devices.pick(config.device).type == "cuda" for config in configs):
            return min(devices.cores(), torch.cuda.device_count() * int(1 / self.gpu_share))
        threads = max((config.threads or devices.default_threads(config.backbone) for config in configs), default=1)
        return max(devices.cores() // threads, 1)

    def fit(self, run: Run, control: Control) -> RunStatus:
        worker, given = self._worker(), control.hand_over()
        request = {"run": str(run.path.resolve()), "gpu": control.gpu, "plugins": [*map(asdict, plugins.loaded())]}
        _tell(worker, request | {"quota": asdict(control.quota), "orders": given})
        with ThreadPoolExecutor(1) as listener:
            answer = listener.submit(_listen, worker, control)
            while not wait([answer], timeout=ORDERS_SECONDS).done:
                if (orders := control.hand_over()) != given or orders["single_steps"]:
                    _tell(worker, {"orders": orders})
                given = orders
        if (run_status := answer.result()) is None:
            worker.communicate()
            raise WorkerDied
        self._idle.append(worker)
        return run_status

    def close(self) -> None:
        with suppress(IndexError):  # another thread may be taking workers too
            while True:
                self._idle.pop().communicate()

    def _worker(self) -> Worker:
        with suppress(IndexError):
            return self._idle.pop()
        return self._start()

    def _start(self) -> Worker:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "ccl.jobs.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # the very code that the parent runs
            **_apart(),
        )
        if self.niceness and sys.platform != "win32":
            os.setpriority(os.PRIO_PROCESS, worker.pid, os.getpriority(os.PRIO_PROCESS, 0) + self.niceness)
        return worker


def _apart() -> dict[str, Any]:
    """Ctrl-C is the parent's to act on. It would otherwise break into a worker's imports."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"process_group": 0}  # not a session, since Linux weighs niceness only within one


def _listen(worker: Worker, control: Control) -> RunStatus | None:
    """None means that the worker died."""
    assert worker.stdout
    for line in worker.stdout:
        if "run_status" in (news := json.loads(line)):
            return RunStatus.model_validate(news["run_status"])
        control.progress = news["progress"]
    return None


def _tell(worker: Worker, message: object) -> None:
    assert worker.stdin
    with suppress(OSError):  # a dead worker shows by giving no answer
        worker.stdin.write(json.dumps(message).encode() + b"\n")
        worker.stdin.flush()
