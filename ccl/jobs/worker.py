"""A training process. It reads runs and orders, one a line, and answers with its progress and how each run ends."""

import json
import os
import queue
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from ccl.jobs.control import Control
from ccl.jobs.quota import UNLIMITED, Quota
from ccl.jobs.runner import fit
from ccl.methods.plugins import Plugin
from ccl.store.run import Run


class WorkerControl(Control):
    """Follows the parent's control, and answers through a file descriptor."""

    def __init__(self, gpu: int, answers: int, quota: Quota = UNLIMITED) -> None:
        super().__init__(gpu=gpu, quota=quota)
        self.answers = answers

    def report(self, done: float, total: float) -> None:
        super().report(done, total)
        self.answer(progress=self.progress)

    def answer(self, **news: object) -> None:
        with suppress(OSError):  # the parent has gone, and its closed pipe ends this process
            os.write(self.answers, json.dumps(news).encode() + b"\n")


def serve() -> None:
    requests: queue.SimpleQueue[tuple[dict[str, Any], WorkerControl] | None] = queue.SimpleQueue()
    answers = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that a stray print is not taken for an answer

    def listen() -> None:
        control = WorkerControl(0, answers)
        for message in map(json.loads, sys.stdin):
            if "run" not in message:
                control.follow(message["orders"])
                continue
            control = WorkerControl(message["gpu"], answers, Quota(**message["quota"]))
            control.follow(message["orders"])  # first, or a paused run would take steps
            requests.put((message, control))
        control.stop()  # the pipe closes however the parent ends, so no worker outlives it
        requests.put(None)

    threading.Thread(target=listen, daemon=True).start()
    for request, control in iter(requests.get, None):
        run_status = fit(Run(Path(request["run"])), control, plugins=[Plugin(**one) for one in request["plugins"]])
        control.answer(run_status=run_status.model_dump())


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
    serve()
