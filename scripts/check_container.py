"""Build the image and use it as a class would: its health check, every page, a race, a stop and a restart.

It needs root, buildah and Chromium, but no container engine. Options that it does not know go to `buildah build`.

python scripts/check_container.py
python scripts/check_container.py --build-arg BASE=my-python --build-arg TORCH_INDEX=file:///wheels --volume DIR:/wheels
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from playwright.sync_api import Page, expect, sync_playwright

from app.navigation import PAGES, ROOT
from ccl.store import checkpoints
from ccl.store.run import Run

IMAGE = "ccl-lab-check"
PATIENCE = 300  # seconds
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-gpu"]


def buildah(*words: str) -> str:
    return subprocess.run(["buildah", *words], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def wait_until(condition: Callable[[], object], claim: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"FAILS: {claim}"
        time.sleep(0.5)
    print("holds:", claim, flush=True)


class Container:
    """It shares this machine's network, so the app listens on loopback."""

    def __init__(self, name: str, data: Path) -> None:
        self.data, self.config = data, json.loads(buildah("inspect", name))["Docker"]["config"]
        self.user = int(self.config["User"])
        os.chown(data, self.user, -1)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.address = f"http://127.0.0.1:{port}"
        # buildah would hide a folder at /data under the image's own volume.
        options = ["--isolation=chroot", f"--volume={data}:/srv", "--env=CCL_HOME=/srv", "--env=CCL_ADDRESS=127.0.0.1"]
        self.run = ["buildah", "run", *options, f"--env=CCL_PORT={port}", name, "--"]

    def passes(self, *command: str) -> bool:
        return not subprocess.run([*self.run, *command], capture_output=True, check=False).returncode

    def is_healthy(self) -> bool:
        return self.passes(*self.config["Healthcheck"]["Test"][1:])

    def runs(self) -> list[Run]:
        return [Run(path.parent) for path in self.data.glob("runs/[!.]*/run.json")]

    @contextmanager
    def serving(self) -> Iterator[None]:
        """It ends as `docker stop` would end it, with SIGTERM to the image's command alone."""
        with psutil.Popen([*self.run, *self.config["Entrypoint"], *self.config["Cmd"]]) as outer:
            try:
                wait_until(self.is_healthy, "the image's own health check passes")
                yield
            finally:
                # The first is buildah's wrapper.
                *_, app = (child for child in outer.children(recursive=True) if "--hosted" in child.cmdline())
                user, began = app.uids().effective, time.monotonic()
                app.terminate()
        assert (outer.returncode, user) == (0, self.user) and user != 0
        print(f"holds: it runs as user {user}, and SIGTERM ends it cleanly, in {time.monotonic() - began:.0f} s")


def visit_pages(page: Page, address: str) -> None:
    for name in PAGES:
        page.goto(f"{address}/{name.removeprefix('home')}")
        expect(page.get_by_test_id("stMain").get_by_test_id("stMarkdownContainer").first).to_be_attached()
        expect(page.locator("[data-test-script-state=notRunning]")).to_be_attached()
        expect(page.get_by_test_id("stException")).to_have_count(0)
    print(f"holds: all {len(PAGES)} pages are drawn without an error", flush=True)


def check(container: Container, page: Page) -> None:
    assert not container.is_healthy(), "FAILS: the health check notices that nothing is served"
    assert container.passes("touch", "/data/probe"), "FAILS: the image's user can write to its volume"
    with container.serving():
        visit_pages(page, container.address)
        page.goto(container.address)
        page.locator(".st-key-race button").click()
        expect(page.locator(".st-key-view-overview .js-plotly-plot").first).to_be_visible()
        wait_until(lambda: [bool(run.history().step) for run in container.runs()] == [True] * 2, "both racers train")
    for run in container.runs():
        saved = checkpoints.load(run.checkpoints.newest_first()[0])["clock"]["total_steps"]
        assert (run.status, saved) == ("stopped", run.history().step), f"FAILS: the stop saves {run.id}"
        print(f"holds: the stop saves {run.id} at its last step, {saved}")
    race = page.url
    with container.serving():
        page.goto(race)
        page.get_by_role("button", name="Resume").click()
        wait_until(lambda: all(run.status == "finished" for run in container.runs()), "their visitor resumes them")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    _, options = parser.parse_known_args()
    # Only Docker's format has a health check.
    build = ["buildah", "build", "--isolation=chroot", "--format=docker", "--layers", f"--tag={IMAGE}"]
    subprocess.run([*build, *options, str(ROOT)], check=True)
    name = buildah("from", "--pull-never", IMAGE)
    try:
        with TemporaryDirectory() as data, sync_playwright() as playwright:
            program = shutil.which("chromium") or shutil.which("google-chrome")
            page = playwright.chromium.launch(executable_path=program, args=OFFLINE).new_page()
            page.set_default_timeout(1000 * PATIENCE)
            expect.set_options(timeout=1000 * PATIENCE)
            check(Container(name, Path(data)), page)
    finally:
        buildah("rm", name)


if __name__ == "__main__":
    main()
