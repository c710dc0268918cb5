import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 90  # seconds; a limit on hanging, not a test of speed
QUIET_BROWSER = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
PROJECTOR = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}


class Server:
    """Call it with the options of `ccl app`, and it gives the address. The app must end cleanly on SIGTERM."""

    process = None

    def __call__(self, *options, **environment):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.command = [sys.executable, "-m", "ccl.cli", "app", "--no-browser", "--port", str(port), *options]
        self.address, self.environment = f"http://127.0.0.1:{port}", os.environ | environment
        return self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, env=self.environment)
        while self.process.poll() is None:
            with suppress(OSError), urlopen(f"{self.address}/_stcore/health"):
                return self.address
            time.sleep(0.1)
        pytest.fail("the app did not start")

    def crash(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0


@pytest.fixture
def serve():
    server = Server()
    yield server
    if server.process:
        server.stop()


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    """One app for a whole file of tests, with a store of its own."""
    server = Server()
    server(CCL_HOME=str(tmp_path_factory.mktemp("served")))
    yield server
    server.stop()


@pytest.fixture
def browser_flags():
    return []


@pytest.fixture
def browse(browser_flags):
    """Open a page in a browser profile of its own. It must ask no other host for anything."""
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program and not os.environ.get("CI"):
        pytest.skip("needs Chromium or Chrome on the PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    problems = []

    def refuse(route):
        problems.append(route.request.url)
        route.abort()

    with ExitStack() as stack:
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=program, args=[*QUIET_BROWSER, *browser_flags])
        stack.callback(browser.close)

        def open_page(url, phone=False, script=""):
            page = browser.new_context(**PHONE if phone else PROJECTOR).new_page()
            page.set_default_timeout(PATIENCE * 1000)
            own = url.rpartition("/")[0] + "/" if url.startswith("file:") else "http://127.0.0.1:"
            page.route(lambda asked: not asked.startswith(own), refuse)
            page.on("pageerror", problems.append)
            if script:
                page.add_init_script(script)
            page.goto(url)
            return page

        yield open_page
    assert problems == []
