"""`ccl app`."""

import socket
import threading
import time
import webbrowser
from pathlib import Path
from typing import Annotated

from typer import Option

from ccl.errors import UserError

DEFAULT_PORTS = range(8501, 8521)


def app(
    port: Annotated[int | None, Option(min=1, max=65535, help="By default the first free one from 8501.")] = None,
    browser: Annotated[bool, Option(help="Open the app in a browser.")] = True,
) -> None:
    """Serve the app on this machine."""
    from streamlit.web import cli as streamlit

    free = next((candidate for candidate in ([port] if port else DEFAULT_PORTS) if not _answers(candidate)), None)
    if free is None:
        raise UserError(f"Port {port or DEFAULT_PORTS[0]} is in use. Choose another with --port.")
    if browser:
        threading.Thread(target=_open_when_up, args=[free], daemon=True).start()
    # A wheel carries the web folders inside the package; a checkout has them beside it.
    package = Path(__file__).resolve().parent.parent
    root = package / "_web" if (package / "_web").is_dir() else package.parent
    streamlit.main(["run", str(root / "app" / "main.py"), f"--server.port={free}"], prog_name="streamlit")


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(0.2)
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _open_when_up(port: int) -> None:
    while not _answers(port):
        time.sleep(0.2)
    webbrowser.open(f"http://127.0.0.1:{port}")
