"""`ccl app`."""

import os
import socket
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from ccl.cli.options import Plugins
from ccl.cli.output import notify
from ccl.errors import UserError

DEFAULT_PORTS = range(8501, 8521)


def app(
    port: Annotated[
        int | None, Option(envvar="CCL_PORT", min=1, max=65535, help="By default the first free one from 8501.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the app in a browser.")] = True,
    hosted: Annotated[bool, Option("--hosted", help="Keep visitors apart, and hold them to limits.")] = False,
    address: Annotated[str, Option(envvar="CCL_ADDRESS", help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    base_path: Annotated[str, Option(envvar="CCL_BASE_PATH", help="Serve under this sub-path.")] = "",
    plugins: Plugins = None,
) -> None:
    """Serve the app."""
    from click import Abort
    from streamlit.web import cli as streamlit

    free = next((candidate for candidate in ([port] if port else DEFAULT_PORTS) if not _answers(candidate)), None)
    if free is None:
        raise UserError(f"Port {port or DEFAULT_PORTS[0]} is in use. Choose another with --port.")
    flags = {"server.port": free, "server.address": address, "server.baseUrlPath": base_path.strip("/")}
    if hosted:
        from ccl.hosting.limits import Limits

        os.environ["CCL_HOSTED"] = "1"
        flags |= {"server.maxUploadSize": Limits.from_environment().upload_mb, "client.showErrorDetails": "none"}
    elif address not in ("127.0.0.1", "localhost", "::1"):
        notify("Warning: without --hosted, anyone who reaches this address can read files through the app.")
    if browser and not hosted:
        threading.Thread(target=_open_when_up, args=[free, base_path.strip("/")], daemon=True).start()
    # A wheel carries the web folders inside the package; a checkout has them beside it.
    package = Path(__file__).resolve().parent.parent
    root = package / "_web" if (package / "_web").is_dir() else package.parent
    options = [f"--{name}={value}" for name, value in flags.items()]
    with suppress(Abort):  # once it has shut down in good order, the server raises the signal again
        streamlit.main(["run", str(root / "app" / "main.py"), *options], prog_name="streamlit", standalone_mode=False)


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(0.2)
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _open_when_up(port: int, path: str) -> None:
    while not _answers(port):
        time.sleep(0.2)
    webbrowser.open(f"http://127.0.0.1:{port}/{path}")
