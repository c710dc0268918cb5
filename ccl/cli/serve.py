"""The launcher: the commands that need the app's own code. The rest of the engine knows nothing of it."""

import importlib
import os
import socket
import sys
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from ccl.cli.options import Plugins
from ccl.cli.output import notify, say
from ccl.errors import UserError
from ccl.paths import expanded

DEFAULT_PORTS = range(8501, 8521)
PACKAGE = Path(__file__).resolve().parent.parent
WEB = PACKAGE / "_web" if (PACKAGE / "_web").is_dir() else PACKAGE.parent  # in a wheel, or in a checkout

Course = Annotated[Path | None, Option(metavar="FOLDER", envvar="CCL_COURSE", help="A course of your own.")]
Folder = Annotated[Path, Argument(metavar="FOLDER")]

course_commands = Typer(help="Write a course of your own.", no_args_is_help=True)


def app(
    port: Annotated[
        int | None, Option(envvar="CCL_PORT", min=1, max=65535, help="By default the first free one from 8501.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the app in a browser.")] = True,
    hosted: Annotated[bool, Option("--hosted", help="Keep visitors apart, and hold them to limits.")] = False,
    address: Annotated[str, Option(envvar="CCL_ADDRESS", help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    base_path: Annotated[str, Option(envvar="CCL_BASE_PATH", help="Serve under this sub-path.")] = "",
    course: Course = None,
    plugins: Plugins = None,
) -> None:
    """Serve the app."""
    from click import Abort
    from streamlit.web import cli as streamlit

    if course:
        from ccl.teaching import lessons

        lessons.files(course := expanded(course).resolve())
        os.environ["CCL_COURSE"] = str(course)
    free = next((candidate for candidate in ([port] if port else DEFAULT_PORTS) if not _answers(candidate)), None)
    if free is None:
        raise UserError(f"Port {port or DEFAULT_PORTS[0]} is in use. Choose another with --port.")
    flags = {"server.port": free, "server.address": address, "server.baseUrlPath": base_path.strip("/")}
    if hosted:
        from ccl.hosting.limits import Limits

        os.environ["CCL_HOSTED"] = "1"
        flags |= {"server.maxUploadSize": Limits.from_environment().upload_mb, "client.showErrorDetails": "none"}
        _wake_without_preempting()
    elif address not in ("127.0.0.1", "localhost", "::1"):
        notify("Warning: without --hosted, anyone who reaches this address can read files through the app.")
    if browser and not hosted:
        threading.Thread(target=_open_when_up, args=[free, base_path.strip("/")], daemon=True).start()
    options = [f"--{name}={value}" for name, value in flags.items()]
    with suppress(Abort):  # once it has shut down in good order, the server raises the signal again
        streamlit.main(["run", str(WEB / "app" / "main.py"), *options], prog_name="streamlit", standalone_mode=False)


def site(out: Annotated[Path, Argument(metavar="OUT")], course: Course = None, plugins: Plugins = None) -> None:
    """Write the race and a course as static files, which need no server."""
    folder = expanded(course).resolve() if course else _from_app("course.folder").BUILT_IN
    done = _from_app("site").Site(folder, expanded(out), notify)
    _end(done.mistakes, f"Open {out / 'index.html'}. Steps: {len(done.steps)}. Size: {done.size / 1e6:.1f} MB.")


@course_commands.command()
def new(folder: Folder) -> None:
    """Copy the built-in course into a folder, to edit."""
    _from_app("course.authoring").new(expanded(folder))
    say(f"The lessons are in {folder}. Edit them, and then run: ccl course check {folder}")


@course_commands.command()
def check(folder: Folder, plugins: Plugins = None) -> None:
    """Name each mistake in a course with its file and line, and record its runs into the folder."""
    done = _from_app("course.authoring").Check(expanded(folder).resolve(), notify)
    _end(done.mistakes, f"Steps: {len(done.steps)}. Recordings: {len(done.recorded)}.")


def _end(mistakes: list[str], summary: str) -> None:
    for mistake in mistakes:
        notify(mistake)
    say(f"{summary} Mistakes: {len(mistakes) or 'none'}.")
    if mistakes:
        raise Exit(2)


def _from_app(module: str) -> Any:
    sys.path.insert(0, str(WEB))
    return importlib.import_module(f"app.{module}")


def _wake_without_preempting() -> None:
    """A class wakes the server's threads thousands of times a second, and each would otherwise interrupt a run."""
    if sys.platform == "linux":
        with suppress(OSError):  # a sandbox may forbid it
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(0.2)
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _open_when_up(port: int, path: str) -> None:
    while not _answers(port):
        time.sleep(0.2)
    webbrowser.open(f"http://127.0.0.1:{port}/{path}")
