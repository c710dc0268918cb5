import re
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

import ccl
from ccl.teaching import doodles

NAMES = ["<b>cup</b>", "pen", "key", "book", "ball", "hat"]


@pytest.fixture
def film(tmp_path):
    """Puts a thing before the fake camera, which reads its file each time that it is turned on."""

    def record(thing):
        grey = doodles.draw(list(doodles.STROKES)[thing], 12, 96)[..., 0]
        colour = np.repeat(np.uint8([90 + 16 * thing, 170 - 16 * thing]), 48 * 48).tobytes()
        frames = b"".join(b"FRAME\n" + frame.tobytes() + colour for frame in grey)
        (draft := record.path.with_suffix(".new")).write_bytes(b"YUV4MPEG2 W96 H96 F10:1 Ip A1:1 C420jpeg\n" + frames)
        draft.replace(record.path)

    record.path = tmp_path / "camera.y4m"
    record(0)
    return record


@pytest.fixture
def browser_flags(film):
    fake = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    return [*fake, f"--use-file-for-fake-video-capture={film.path}"]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def learn(page, rounds):
    button(page, "Learn").dblclick()
    for side in ("left", "right"):
        expect(page.locator(f".details.{side} tbody tr")).to_have_count(rounds)


def without_the_first_score(route):
    state = route.fetch().json()
    state["learners"][0]["accuracy"][-1][0] = None
    route.fulfill(json=state)


def test_three_rounds_before_the_camera_and_only_ccl_still_knows_the_first_thing(serve, browse, film):
    page = browse(f"{serve()}/teach")
    sgd, cognitive = page.locator(".answer.left output"), page.locator(".answer.right output")
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda message: sent.append(message)))

    def put_down():
        """An empty board asks for no answers, which would slow the training."""
        button(page, "Draw").click()
        expect(page.locator(".sobel img")).to_be_hidden()

    def hold_up(thing):
        film(thing)
        button(page, "Camera").click()
        expect(page.locator(".invitation")).to_be_hidden()

    for thing, name in enumerate(NAMES):
        hold_up(thing)
        card = page.locator(".thing").nth(thing % 2)
        card.locator("input").fill(name)
        card.locator(".collect").hover()
        page.mouse.down()
        expect(card.locator(".frames canvas").nth(11)).to_be_attached()
        page.mouse.up()
        put_down()
        if thing == 1:
            expect(card.locator(".frames canvas")).to_have_count(0)
            collected = card.locator(".frames button").count()
            card.locator(".frames button").last.click()
            expect(card.locator(".count")).to_have_text(str(collected - 1))
            page.reload()
            expect(page.locator(".thing input").first).to_have_value(NAMES[0])
            expect(card.locator(".frames button")).to_have_count(collected - 1)
        if thing % 2:
            learn(page, thing // 2 + 1)
            hold_up(thing)
            expect(sgd).to_have_text(name)
            put_down()

    assert sent
    sent.clear()
    hold_up(0)
    expect(cognitive).to_have_text(NAMES[0])
    expect(sgd).to_have_text(re.compile("^(key|book|ball|hat)$"))  # a later thing; which one depends on the frames
    assert sent == []  # nothing has asked Streamlit to run the page again
    expect(page.locator(".sobel img")).to_be_visible()
    expect(page.locator(".details.right .kept .sprite")).to_have_count(24)

    (link,) = parse_qs(urlsplit(page.get_by_text("Open the runs").get_attribute("href")).query)["run"]
    runs = list(map(ccl.open_run, link.split(",")))
    assert [(run.config.method, run.manifest.classes) for run in runs] == [("sgd", NAMES), ("ccl", NAMES)]
    shown = page.locator(".details.left tbody tr").last.locator("td").all_inner_texts()
    assert list(map(int, shown)) == pytest.approx(runs[0].accuracy[-1], abs=0.5)

    # Without the first round's pictures there is no mean, which would flatter a learner that forgot them.
    expect(page.locator(".answer.left h3")).to_contain_text("mean accuracy")
    page.route("**/teach/state*", without_the_first_score)
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator(".answer.left h3")).to_have_text("SGD")

    page.evaluate("window.track = document.querySelector('video').srcObject.getTracks()[0]")
    page.get_by_role("link", name="Runs", exact=True).click()
    page.wait_for_function("track.readyState === 'ended'")


def test_a_visitor_with_no_camera_teaches_by_touch_on_a_phone(serve, browse):
    address = serve("--hosted")
    page = browse(f"{address}/teach", phone=True, script="delete Navigator.prototype.mediaDevices")
    expect(page.locator(".invitation")).to_contain_text("only to localhost or HTTPS")
    page.locator(".invitation button").tap()
    touch = page.context.new_cdp_session(page)

    def draw(*points):
        box = page.locator(".board").bounding_box()
        for place, (x, y) in enumerate(points):
            at = {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}
            touch.send(
                "Input.dispatchTouchEvent", {"type": "touchMove" if place else "touchStart", "touchPoints": [at]}
            )
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    shapes = [[(0.5, 0.2), (0.5, 0.5), (0.52, 0.8)], [(0.2, 0.3), (0.8, 0.3), (0.5, 0.8), (0.2, 0.3)]]
    for card, shape in zip(page.locator(".thing").all(), shapes, strict=True):
        draw(*shape)
        expect(card.locator(".collect")).to_be_in_viewport(ratio=1)
        card.locator(".collect").tap()
        expect(card.locator(".frames button").nth(9)).to_be_attached()
    button(page, "Learn").tap()
    expect(page.locator(".details.right tbody tr")).to_have_count(1)

    for name, shape in zip(("Thing 1", "Thing 2"), shapes, strict=True):
        draw(*[(0.7 * x, 0.7 * y + 0.2) for x, y in shape])  # smaller, and elsewhere on the board
        expect(page.locator(".answer.right output")).to_have_text(name)
        button(page, "Clear").tap()
    assert page.locator(".teach").evaluate("page => page.scrollWidth <= page.clientWidth && page.clientWidth < 390")

    other = browse(f"{address}/teach", phone=True)
    expect(other.locator(".answer.right output")).to_have_text("knows nothing yet")
