"""A training process. It reads requests, one a line, and answers each with how its run stands."""

import json
import os
import queue
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from ccl.jobs.control import Control
from ccl.jobs.sitting import sit
from ccl.methods.plugins import Plugin
from ccl.store.run import Run


def serve() -> None:
    requests: queue.SimpleQueue[tuple[dict[str, Any], Control] | None] = queue.SimpleQueue()
    answers = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that a stray print is not taken for an answer

    def listen() -> None:
        control = Control()
        for message in map(json.loads, sys.stdin):
            if message == "stop":
                control.stop()
            else:
                control = Control(gpu=message["gpu"])
                requests.put((message, control))
        control.stop()  # the pipe closes however the parent ends, so no worker outlives it
        requests.put(None)

    threading.Thread(target=listen, daemon=True).start()
    for request, control in iter(requests.get, None):
        standing = sit(Run(Path(request["run"])), control, plugins=[Plugin(**one) for one in request["plugins"]])
        try:
            os.write(answers, standing.model_dump_json().encode() + b"\n")
        except OSError:  # the parent has gone
            return


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
    serve()
