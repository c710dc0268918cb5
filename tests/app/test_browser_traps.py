"""No page traps its user: mistakes can be mended, nothing changes unsaid, Back goes back, and a pause blocks nobody."""

import re

import pytest
from playwright.sync_api import expect

from tests.app.test_browser_controls import choices, pick


@pytest.fixture
def open_page(shared_server, browse):
    return lambda path: browse(f"{shared_server.address}/{path}")


def enter(page, name, text):
    box = page.get_by_label(name, exact=True).and_(page.locator("input"))
    box.fill(text)
    box.press("Enter")


def settle(page):
    expect(page.locator("[data-testid=stApp][data-test-script-state=notRunning]")).to_be_attached()


def test_a_mistake_stays_in_its_field_and_holds_back_start(open_page):
    page = open_page("train?methods=er&seed=4")
    start, alert = page.locator(".st-key-start button"), page.get_by_role("alert")
    page.get_by_role("button", name="Advanced").click()
    enter(page, "Train per class", "1,000")
    expect(alert.first).to_contain_text("Train per class cannot be '1,000'")
    expect(start).to_be_disabled()
    enter(page, "Train per class", "100")
    expect(start).to_be_enabled()
    page.keyboard.press("Escape")
    enter(page, "Buffer size", "2000000")
    expect(alert.first).to_contain_text("Buffer size cannot be")
    expect(start).to_be_disabled()
    page.get_by_role("button", name="Reset Buffer size").click()
    expect(page).to_have_url(re.compile(r"\?methods=er&seed=4&train_per_class=100$"))


def test_a_link_loses_nothing_unsaid_and_a_method_leaves_nothing_behind(open_page):
    page = open_page("train?dataset=fashon&methods=er,pnn,l2pp&seed=4")
    expect(page.get_by_text("Did you mean 'fashion'?")).to_be_visible()
    expect(page.get_by_text("Did you mean 'l2p'? It is left out.")).to_be_visible()
    settle(page)
    assert choices(page).items() >= {"methods": "er,pnn,l2pp", "seed": "4"}.items()
    page.get_by_role("combobox", name="Dataset").click()
    page.get_by_role("option").first.click()
    expect(page.locator("table.plain td:first-child")).to_have_text(["ER", "PNN"])
    assert (choices(page)["seed"], choices(page)["scenario"]) == ("4", "task")

    methods = page.get_by_role("combobox", name="Methods")
    methods.click()
    expect(page.get_by_role("option").filter(has_text="CCL").first).to_have_text("CCL")
    methods.fill("L2P")
    page.get_by_role("option", name="L2P").click()
    expect(page.get_by_text("so every method here gets DINOv2")).to_be_visible()
    methods.press("Backspace")
    expect(page.locator("table.plain td:first-child")).to_have_text(["ER", "PNN"])
    assert "backbone" not in choices(page)

    page.goto(page.url.partition("?")[0] + "?methods=sgd,er,der,derpp,ewc,si,lwf,mas,gem&backbone=mlp&tasks=11")
    expect(page.get_by_text("8 methods at a time, which leaves out GEM")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("Lower Tasks.")


def test_the_methods_page_shows_methods_without_a_recording(open_page):
    page = open_page("methods?method=ccl-plus&view=compass")
    expect(page.locator(".js-plotly-plot").first.locator(".legendtext")).to_have_text(["CCL+", "EWC"])
    pick(page, "All, by scenario")
    expect(page.locator("table.scores th").filter(has_text=re.compile(r"^(CCL\+|GDumb|L2P)$"))).to_have_count(3)


def test_back_returns_to_where_a_link_was_pressed(open_page):
    page = open_page("course?lesson=replay&step=3&guess=1&at=30")
    handover = page.get_by_role("button", name="Open in Train")
    expect(handover).to_be_visible()
    settle(page)
    handover.click()
    page.locator("[data-testid=stPopoverBody] a").first.click()
    expect(page.locator(".st-key-start")).to_be_visible()
    settle(page)
    page.go_back()
    expect(page.get_by_text("You said: GEM.")).to_be_visible()
    assert choices(page) == {"lesson": "replay", "step": "3", "guess": "1", "at": "30"}

    # The stray entry comes only when the browser is slower than the server, as on a second visit to a page.
    page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": 3})
    for _ in range(2):
        settle(page)
        page.get_by_test_id("stTopNavSection").filter(has_text="Lecture").click()
        page.get_by_test_id("stTopNavDropdownLink").filter(has_text="Methods").click()
        expect(page.get_by_text("The code that runs")).to_be_visible()
        settle(page)
        page.go_back()
        expect(page.get_by_text("You said: GEM.")).to_be_visible()


def test_paused_runs_all_step_block_nobody_and_can_be_steered_from_runs(open_page, awkward_data):
    def steps():
        return [int(re.search(r"step (\d+)", text)[1]) for text in states.all_text_contents()]

    page = open_page("train?methods=sgd,er,derpp&backbone=mlp&train_per_class=64&epochs=40&view=losses")
    page.locator(".st-key-start button").click()
    page.locator(".st-key-pause button").click()
    states = page.locator(".runner .state")
    expect(states).to_contain_text(["paused"] * 3)
    before = steps()
    page.locator(".st-key-step button").click()
    expect(states).to_contain_text([f"step {step + 1} of" for step in before])
    page.get_by_role("button", name="Play").click()  # the steps have left a worker free, and this takes it back
    expect(states.filter(has_text="left")).not_to_have_count(0)
    page.get_by_role("button", name="Pause").click()
    expect(states).to_contain_text(["paused"] * 3)

    other = open_page("data")
    other.locator("input[type=file]").first.set_input_files(awkward_data)
    expect(other.get_by_text("Read as:")).to_be_visible()
    other.get_by_text("Train on it").click()
    other.locator(".st-key-start button").click()
    expect(other.locator(".runner .score")).to_contain_text(["%"] * 2)
    expect(states).to_contain_text(["paused"] * 3)
    other.close()

    page.get_by_role("link", name="Runs").click()
    rows = page.locator("[class*=st-key-row-]").filter(has_text="Fashion")
    expect(rows.get_by_role("button", name="Play")).to_have_count(3)
    rows.first.get_by_role("button", name="Play").click()
    expect(rows.first.get_by_role("button", name="Pause")).to_be_visible()
    rows.first.get_by_role("button", name="Stop").click()
    expect(rows.first.get_by_role("button", name="Resume")).to_be_visible()

    rows.last.get_by_role("button", name="Open").click()
    pick(page, "Metrics")
    expect(page.locator(".st-key-view-metrics tr:visible")).to_have_count(1 + 5)
    page.go_back()
    page.go_back()
    expect(rows).to_have_count(3)
    assert choices(page) == {}


def test_the_first_tap_after_a_restart_shows_its_view(open_page, shared_server):
    page = open_page("methods?method=ewc")
    pick(page, "Compass")
    expect(page.get_by_text("is by Mundt")).to_be_visible()
    page.go_back()  # which draws the view's buttons anew
    expect(page.get_by_text("The code that runs")).to_be_visible()
    shared_server.crash()
    tab = page.get_by_role("radio", name="All, by scenario")
    expect(tab).to_be_disabled()
    shared_server.start()
    expect(tab).to_be_enabled()
    settle(page)
    tab.click()
    expect(page.get_by_text("Recorded average accuracy")).to_be_visible()
