"""A training process. It reads the paths of runs, one a line, and answers with a line when each has ended."""

import json
import os
import queue
import signal
import sys
import threading
from pathlib import Path

from ccl.jobs.control import Control
from ccl.jobs.execution import claim, execute
from ccl.store.run import Run


def serve(gpu: int) -> None:
    control = Control()
    control.gpu = gpu
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()
    answers = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that a stray print is not taken for an answer

    def listen() -> None:
        for line in sys.stdin:
            requests.put(line)
        control.stop()  # the pipe closes however the parent ends, so no worker outlives it
        requests.put("")

    threading.Thread(target=listen, daemon=True).start()
    while request := requests.get():
        run = Run(Path(json.loads(request)))
        while not control.stopping and run.status != "finished":
            if lock := claim(run):
                execute(run, lock, control)
                break
            control.sleep(0.5)  # another process is training it
        if not control.stopping:
            os.write(answers, b"\n")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
    serve(int(sys.argv[1]))
