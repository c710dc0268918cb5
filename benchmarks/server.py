"""The app on loopback, with a store of its own, for the benchmarks that visit it."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection


@contextmanager
def serving(*options: str) -> Iterator[tuple[int, int]]:
    """Gives the app's port and process id. The caller shares its store."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CCL_HOME"] = folder
        command = [sys.executable, "-m", "ccl.cli", "app", "--no-browser", "--port", str(port), *options]
        with subprocess.Popen(command, stdout=sys.stderr) as server:  # Streamlit prints tracebacks there
            try:
                while server.poll() is None and not _answers(port):
                    time.sleep(0.2)
                yield port, server.pid
            finally:
                server.terminate()


def _answers(port: int) -> bool:
    """The port opens a second before the app has started."""
    with suppress(ConnectionError), closing(HTTPConnection("127.0.0.1", port)) as probe:
        probe.request("GET", "/_stcore/health")
        return probe.getresponse().status == 200
    return False
