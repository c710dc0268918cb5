"""Training runs on this machine's cores, a process to each."""

import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass

import torch

from ccl.store.run import Run, Standing
from ccl.training import devices

GPU_SHARE = 0.5  # of a GPU for each run: a small network leaves much of one idle
ATTEMPTS = 3  # a run that takes its worker down this often is given up
DIED = Standing(status="failed", error=f"Its worker died {ATTEMPTS} times, perhaps for want of memory.")


@dataclass(frozen=True)
class Processes:
    """A Trainer. Unlike a multiprocessing pool, it survives the death of a worker."""

    workers: int | None = None
    gpu_share: float = GPU_SHARE

    def __call__(self, runs: Sequence[Run], ended: Callable[[Run], None]) -> None:
        count = min(self.workers or self._fitting(runs), len(runs))
        workers = [_Worker(gpu=place % max(torch.cuda.device_count(), 1)) for place in range(count)]
        idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        for worker in workers:
            idle.put(worker)

        def train(run: Run) -> Run:
            worker = idle.get()
            try:
                worker.train(run)
            finally:
                idle.put(worker)
            return run

        with ThreadPoolExecutor(count) as threads:
            try:
                for future in as_completed([threads.submit(train, run) for run in runs]):
                    ended(future.result())
            finally:
                for worker in workers:
                    worker.dismiss()
                for worker in workers:
                    worker.wait()

    def _fitting(self, runs: Sequence[Run]) -> int:
        configs = [run.config for run in runs]
        if all(devices.pick(config.device).type == "cuda" for config in configs):
            return min(devices.cores(), torch.cuda.device_count() * int(1 / self.gpu_share))
        threads = max(config.threads or devices.default_threads(config.backbone) for config in configs)
        return max(devices.cores() // threads, 1)


class _Worker:
    def __init__(self, gpu: int) -> None:
        self.gpu, self.dismissed = gpu, False
        self.process: subprocess.Popen[bytes] | None = None
        self.guard = threading.Lock()

    def train(self, run: Run) -> None:
        for _ in range(ATTEMPTS):
            with self.guard:
                if self.dismissed:
                    return
                process = self.process = self.process or self._start()
                assert process.stdin and process.stdout
                with suppress(OSError):  # a dead worker shows below, as no answer
                    process.stdin.write(json.dumps(str(run.path.resolve())).encode() + b"\n")
            if process.stdout.readline() or self.dismissed:
                return
            self.wait()
        if run.status == "interrupted":
            run.set_standing(DIED)

    def dismiss(self) -> None:
        """Have it stop at its next step, with its state saved."""
        with self.guard:
            self.dismissed = True
            if self.process and self.process.stdin:
                self.process.stdin.close()

    def wait(self) -> None:
        if process := self.process:
            process.wait()
            self.process = None

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "ccl.jobs.worker", str(self.gpu)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # the very code that the parent runs
            start_new_session=True,  # or Ctrl-C would break into its imports
        )
