"""Only the user changes a choice, however late the messages are and however little time the server gets."""

import io
import re
import threading
from urllib.parse import parse_qsl, urlsplit

import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

# Holds every message back, in both directions and in order, and counts those that are on their way.
LATE_MESSAGES = """
window.late = 0;
const hold = (deliver) => (late++, setTimeout(() => (late--, deliver()), 300));
const { send, addEventListener: listen } = WebSocket.prototype;
WebSocket.prototype.send = function (data) {
  const copy = data.slice();
  hold(() => send.call(this, copy));
};
WebSocket.prototype.addEventListener = function (kind, heard) {
  listen.call(this, kind, kind === "message" ? (event) => hold(() => heard(event)) : heard);
};
"""
WATCH_VIEW_BUTTONS = """
new MutationObserver(() => (window.vanished ||= !document.querySelector(".st-key-train-view button")))
  .observe(document.body, { childList: true, subtree: true })
"""


@pytest.fixture
def open_late(shared_server, browse):
    """Busy cores are a server that often does not run. Suspending it gives that, and takes no time from other tests."""
    server, over = psutil.Process(shared_server.process.pid), threading.Event()

    def starve():
        while not over.wait(0.4):
            server.suspend()
            over.wait(0.2)
            server.resume()

    starving = threading.Thread(target=starve)
    starving.start()
    yield lambda path: browse(f"{shared_server.address}/{path}", script=LATE_MESSAGES)
    over.set()
    starving.join()


def choices(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def pick(page, name):
    page.get_by_role("radio", name=name, exact=True).click()


def test_going_round_the_views_of_a_live_run_keeps_the_severity_and_the_view_buttons(open_late):
    page = open_late("train?methods=sgd&backbone=mlp&epochs=200&view=corruption&severity=4")
    page.locator(".st-key-start button").click()
    expect(page.locator(".total").last).to_contain_text("% →")
    page.evaluate(WATCH_VIEW_BUTTONS)
    for title, view in (("Curves", "curves"), ("Losses", "losses"), ("Corruption", "corruption")) * 2:
        pick(page, title)
        expect(page.locator(f".st-key-view-{view}")).to_be_attached()
    page.locator(".st-key-stop button").click()
    expect(page.locator(".st-key-resume-watched")).to_be_visible()
    assert (page.get_by_role("slider", name="Severity").input_value(), choices(page)["severity"]) == ("4", "4")
    assert not page.evaluate("window.vanished")


def test_a_reveal_plays_to_its_end_before_the_answer_is_given(open_late):
    page = open_late("course?lesson=forgetting&step=2")
    page.locator(".st-key-guess-0 button").click()
    expect(page.locator(".st-key-answer")).to_be_visible()
    time = page.get_by_role("slider", name="Time")
    assert time.input_value() == time.get_attribute("max")
    expect(page.get_by_text("Sequential: now task 1")).to_have_count(0)


def test_an_upload_outlives_a_change_of_view_and_its_replacement_moves_no_slider(open_late):
    def upload(name):
        image = io.BytesIO()
        Image.new("RGB", (32, 32), name).save(image, "png")
        file = {"name": f"{name}.png", "mimeType": "image/png", "buffer": image.getvalue()}
        page.locator("input[type=file]").set_input_files(file)
        expect(page.locator("figcaption").first).to_have_text(f"{name}.png")

    page = open_late("shape?source=upload&scale=3&blur=5")
    upload("red")
    upload("blue")
    assert [page.get_by_role("slider", name=name).input_value() for name in ("Enlargement", "Blur")] == ["2", "2"]
    pick(page, "Layers")
    expect(page.get_by_text("there is none yet")).to_be_visible()
    pick(page, "The filter")
    expect(page.locator("figcaption")).to_contain_text(["blue.png", "Enlarged 3×", "Blurred 5×5"])


def test_back_undoes_a_choice_at_once(open_late):
    page = open_late("shape?edges=prewitt")
    pick(page, "Canny")
    expect(page).to_have_url(re.compile("edges=canny"))
    page.go_back()
    expect(page.get_by_role("radio", name="Prewitt")).to_be_checked()
    expect(page.get_by_text("4. Prewitt edges")).to_be_visible()
    assert choices(page) == {"edges": "prewitt"}


def test_the_url_names_an_unknown_key_and_drops_a_stale_one(open_late):
    page = open_late("shape?blur=5&blurr=7")
    expect(page.get_by_text("has left it out: blurr=7")).to_be_visible()
    pick(page, "Layers")
    expect(page).to_have_url(re.compile(r"shape\?view=layers$"))


def test_the_fullest_steps_read_on_a_projector(shared_server, browse):
    course = f"{shared_server.address}/course?present=true&lesson="
    page = browse(f"{course}comparison&guess=2")
    expect(page.locator("table.scores td:last-child")).to_have_count(30)
    expect(page.locator("table.scores tr").last).to_be_in_viewport(ratio=1)
    page.get_by_text("By memory").click()
    expect(page.locator(".annotation-text", has_text=re.compile("^(ER|CCL)$"))).to_have_count(2)
    page.goto(f"{course}judging&step=4")
    expect(page.get_by_text("It keeps old knowledge")).to_be_in_viewport()
    page.goto(f"{course}replay&step=2&guess=2&at=10")
    expect(page.locator("table.dreams tr")).to_have_count(2)
    place = page.locator(".player button").bounding_box()
    page.get_by_role("slider", name="Time").press("End")
    expect(page.locator("table.dreams tr")).to_have_count(6)
    assert page.locator(".player button").bounding_box() == place
