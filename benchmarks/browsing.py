"""How long a lecturer waits, in Chromium at 1280×720 with no other host in reach.

python benchmarks/browsing.py
"""

import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from playwright.sync_api import Page, expect, sync_playwright
from server import serving
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

import ccl
from ccl.settings.experiment import Experiment
from ccl.store.create import find_or_create

LIMITS = {
    "Home: loaded to first moving picture": 1,
    "Home: click to moving chart": 3,
    "Lesson: first result": 2,
    "Lesson: control": 1,
    "Lesson: live run": 60,
}
STORED_RUNS, PATIENCE = 1000, 30
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-gpu"]
SETTLED = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
DRAWN = """() => document.querySelector("[data-test-script-state=notRunning]")
  && !document.querySelector(`[data-testid=stSkeleton], .plot:not(:has(svg)),
    [data-testid=stBidiComponentRegular]:not(.st-key-greeting *, :has(.part, .plot))`)"""
MOVED = "() => document.querySelector('.st-key-view-overview .js-plotly-plot')?.data[0].z[0][0] > 0"
# By the browser's own clock: when Home's heading appears, and when its curves and its diagram have both moved.
NOTE_HOME = """new MutationObserver(() => {
  if (document.querySelector("[data-testid=stHeading]")) window.loadedAt ??= performance.now();
  const pictures = [".plot svg", "svg.diagram"].map((part) => document.querySelector(part)?.outerHTML);
  if (!pictures.every(Boolean)) return;
  window.firstPictures ??= pictures;
  if (pictures.every((picture, at) => picture !== firstPictures[at])) window.movedAt ??= performance.now();
}).observe(document, { childList: true, subtree: true })"""

waits: defaultdict[str, list[tuple[float, str]]] = defaultdict(list)
answers: list[ForwardMsg] = []


def note_answer(frame: bytes | str) -> None:
    """Read from the socket, since a quick script ends before the page ever shows that it runs."""
    assert isinstance(frame, bytes)
    message = ForwardMsg.FromString(frame)
    if message.HasField("script_finished") and message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
        answers.append(message)


@contextmanager
def timed(kind: str, page: Page) -> Iterator[None]:
    began = time.perf_counter()
    yield
    waits[kind].append((time.perf_counter() - began, page.url.partition("?")[2]))


def act(page: Page, action: Callable[[], object]) -> None:
    """Do it, and wait until the page has answered."""
    before = len(answers)
    action()
    deadline = time.monotonic() + PATIENCE
    while len(answers) == before:
        assert time.monotonic() < deadline, f"{page.url} gave no answer"
        page.wait_for_timeout(5)
    page.evaluate(SETTLED)
    page.wait_for_function(DRAWN)
    expect(page.get_by_test_id("stException")).to_have_count(0)


def visit(page: Page, url: str) -> None:
    act(page, partial(page.goto, url))


def race(page: Page, address: str) -> None:
    page.add_init_script(f"if (location.pathname === '/') {NOTE_HOME}")
    visit(page, address)
    loaded, moved = page.wait_for_function("() => window.movedAt && [window.loadedAt, window.movedAt]").json_value()
    waits["Home: loaded to first moving picture"].append(((moved - loaded) / 1000, ""))
    waits["Home: request to first moving picture"].append((moved / 1000, ""))
    with timed("Home: click to moving chart", page):
        page.locator(".st-key-race button").click()
        page.wait_for_function(MOVED)
    act(page, page.locator(".st-key-stop button").click)


def lesson_step(page: Page) -> None:
    with timed("Lesson: first result from a link", page):
        visit(page, page.url + "&guess=0")
    controls = page.locator(".st-key-controls, .st-key-player")
    actions: list[Callable[[], object]] = []
    for group in controls.get_by_role("radiogroup").all():
        actions.append(group.locator("[aria-checked=false]").last.click)
    for slider in controls.get_by_role("slider").all():
        actions.append(partial(slider.press, "ArrowLeft" if float(slider.input_value()) else "ArrowRight"))
    for action in actions:
        with timed("Lesson: control", page):
            act(page, action)
    if (live := page.locator(".st-key-live button")).count():
        with timed("Lesson: live run", page):
            act(page, live.click)
            expect(page.locator(".st-key-leave")).to_contain_text("Back to the recording", timeout=300_000)


def course(page: Page, address: str) -> None:
    visit(page, f"{address}/course?lesson=forgetting")
    onward = page.locator(".st-key-next button")
    lesson_step(page)
    while onward.is_enabled():
        with timed("Lesson: first result", page):
            act(page, onward.click)
        lesson_step(page)


def many_runs(page: Page, address: str) -> None:
    for seed in range(STORED_RUNS):
        find_or_create(Experiment(ccl.RunConfig(method="sgd", seed=1000 + seed)))
    with timed(f"Runs: opening it on {STORED_RUNS:,} runs", page):
        visit(page, f"{address}/runs")
    with timed(f"Runs: searching {STORED_RUNS:,} runs", page):
        page.get_by_label("Search").fill("seed 1500")
        act(page, partial(page.keyboard.press, "Enter"))


def main() -> None:
    program = shutil.which("chromium") or shutil.which("google-chrome")
    with serving() as (port, _), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.on("websocket", lambda socket: socket.on("framereceived", note_answer))
        for tour in (race, course, many_runs):
            tour(page, f"http://127.0.0.1:{port}")
    print("| Wait | Times | Longest (s) | Where |\n" + "|---" * 4 + "|")
    for kind, times in waits.items():
        print(f"| {kind} | {len(times)} | {max(times)[0]:.2f} | {max(times)[1]} |")
    sys.exit(any(max(waits[kind])[0] > limit for kind, limit in LIMITS.items()))


if __name__ == "__main__":
    main()
