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


@pytest.fixture
def serve():
    """Start `ccl app` with these options, and give its address. It must end cleanly on SIGTERM."""
    servers = []

    def start(*options, **environment):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [sys.executable, "-m", "ccl.cli", "app", "--no-browser", "--port", str(port), *options]
        servers.append(subprocess.Popen(command, env=os.environ | environment))
        while servers[-1].poll() is None:
            with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/_stcore/health"):
                return f"http://127.0.0.1:{port}"
            time.sleep(0.1)
        pytest.fail("the app did not start")

    yield start
    for server in servers:
        server.terminate()
        assert server.wait(PATIENCE) == 0


@pytest.fixture
def browse():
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
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=program, args=QUIET_BROWSER)
        stack.callback(browser.close)

        def open_page(url):
            page = browser.new_context(viewport={"width": 1280, "height": 720}).new_page()
            page.set_default_timeout(PATIENCE * 1000)
            page.route(lambda asked: not asked.startswith("http://127.0.0.1:"), refuse)
            page.on("pageerror", problems.append)
            page.goto(url)
            return page

        yield open_page
    assert problems == []
