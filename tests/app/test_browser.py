import io
import os
import re
import struct
import sys
import zipfile
import zlib
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

import ccl
from tests.app.conftest import Server


@pytest.fixture(scope="module")
def hosted_server(tmp_path_factory):
    server = Server()
    server("--hosted", CCL_HOME=str(tmp_path_factory.mktemp("hosted")), CCL_UPLOAD_MB="2")
    yield server
    server.stop()


@pytest.mark.skipif(sys.platform != "linux", reason="has no batch scheduling")
def test_a_hosted_servers_threads_do_not_interrupt_its_runs(hosted_server):
    assert os.sched_getscheduler(hosted_server.process.pid) == os.SCHED_BATCH


def press(page, name):
    page.locator("button").filter(has_text=re.compile(f"{name}$")).first.click()


def open_page(page, name):
    page.get_by_test_id("stTopNavLink").filter(has_text=name).click()


def test_one_click_starts_a_race_that_can_be_watched_reloaded_and_stopped(shared_server, browse, monkeypatch):
    monkeypatch.setenv("CCL_HOME", shared_server.environment["CCL_HOME"])
    page = browse(shared_server.address)
    press(page, "Race SGD against CCL")
    expect(page.locator(".st-key-view-overview .bars .point").first).to_be_attached()
    expect(page.locator(".runner").last).to_contain_text("left")
    press(page, "Pause")
    expect(page.locator(".runner").last).to_contain_text("paused")

    views = {
        "Heatmap": ".st-key-view-heatmap .heatmaplayer image",
        "Sobel view": 'img[alt^="Sobel"]',
        "Recency": ".st-key-view-recency .bars .point",
        "Corruption": ".total:has-text('% →')",
    }
    for view, content in views.items():
        press(page, view)
        expect(page.locator(content).first).to_be_attached()
    page.reload()
    open_page(page, "Runs")
    expect(page.get_by_text("2 runs, newest first")).to_be_visible()
    open_page(page, "Home")
    expect(page.locator(views["Corruption"]).first).to_be_attached()
    press(page, "Stop")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    assert [run.config.method for run in ccl.list_runs()] == ["ccl", "sgd"]


def test_an_advanced_setting_goes_into_the_link_and_its_panel_stays_open(shared_server, browse):
    page = browse(f"{shared_server.address}/train?methods=ccl")
    page.get_by_role("button", name="Advanced").click()
    page.get_by_role("tab", name="CCL").click()
    rate = page.locator(".st-key-fields-ccl").get_by_role("textbox").first
    rate.fill("0.07")
    rate.press("Enter")
    expect(page).to_have_url(re.compile(r"ccl\.lr=0\.07"))
    expect(page.locator("[data-test-script-state=notRunning]")).to_be_visible()
    expect(rate).to_be_visible()


def test_a_guess_plays_the_recording_and_any_moment_is_a_link(shared_server, browse):
    page = browse(f"{shared_server.address}/course?lesson=forgetting&step=3")
    expect(page.locator(".runner").first).to_contain_text("recorded")
    press(page, "Next to nothing")
    expect(page.locator(".st-key-answer")).to_contain_text("✓ Right.")
    page.get_by_label("Time").click()
    expect(page).to_have_url(re.compile(r"at=2\d"))
    page.get_by_text("Present").click()
    expect(page.get_by_test_id("stHeader")).to_be_hidden()
    expect(page).to_have_url(re.compile("present=true"))  # written last in a drawing, after the header has gone
    other = browse(page.url)
    expect(other.locator(".runner .score").first).to_have_text(page.locator(".runner .score").first.inner_text())
    expect(other.locator(".st-key-backstage-prose")).to_be_hidden()


def test_one_visitor_cannot_reach_what_is_anothers(hosted_server, browse, awkward_data, monkeypatch):
    address, home = hosted_server.address, hosted_server.environment["CCL_HOME"]
    monkeypatch.setenv("CCL_HOME", home)
    ann = browse(f"{address}/data")
    ann.locator("input[type=file]").set_input_files(awkward_data)
    expect(ann.get_by_role("cell", name="![x](y)").first).to_be_visible()
    ann.get_by_text("Train on it").click()
    press(ann, "Start")
    press(ann, "Pause")
    expect(ann.locator(".runner").last).to_contain_text("paused")
    ann.reload()
    expect(ann.locator(".st-key-stop")).to_be_visible()

    bob = browse(ann.url + "&view=shape")
    expect(bob.get_by_text("you can look at the run but not change it")).to_be_visible()
    expect(bob.get_by_text("those are not shared with you")).to_be_visible()
    expect(bob.locator(".st-key-stop, .st-key-pause, .st-key-watch img")).to_have_count(0)
    open_page(bob, "Runs")
    expect(bob.get_by_text("Nothing has been trained yet")).to_be_visible()
    for dataset in (ccl.list_runs()[0].config.dataset, str(awkward_data)):
        bob.goto(f"{address}/data?{urlencode({'dataset': dataset})}")
        expect(bob.get_by_text("not available to you")).to_be_visible()
        expect(bob.get_by_role("cell", name="Trouser").first).to_be_visible()
        assert "![x]" not in bob.inner_text("body")
    assert [run.status for run in ccl.list_runs()] == ["paused"] * 2
    assert home not in ann.content()


def giant_png(side):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(10**6))) + chunk(b"IEND", b"")


def test_a_hosted_app_refuses_oversized_input(hosted_server, browse):
    address = hosted_server.address
    page = browse(f"{address}/train?epochs=10000")
    expect(page.get_by_role("alert")).to_contain_text("limit on a job's cost")
    expect(page.locator(".st-key-start button")).to_be_disabled()

    bomb = io.BytesIO()
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("a/1.png", "b/1.png"):
            archive.writestr(name, bytes(20 * 10**6))
    for path, name, content in (
        ("data", "bomb.zip", bomb.getvalue()),
        ("shape?source=upload", "a.png", giant_png(8000)),
    ):
        page.goto(f"{address}/{path}")
        page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": content})
        expect(page.get_by_role("alert")).to_contain_text("limit")
