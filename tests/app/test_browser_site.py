"""The static site, opened from a folder. `browse` refuses every request that leaves it."""

import json
from urllib.parse import unquote, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from app.course import folder, stored
from app.page_state import PAGE_ON_SHOW
from app.site import Site
from app.watch import race
from tests.teaching.test_lessons import LESSON, TITLES, written

# What is painted, in the form in which the app sends it.
PAINTED = """(sheet) => [...sheet.children].map((part) => JSON.parse(part.painted))"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    out = tmp_path_factory.mktemp("site")
    assert Site(folder.BUILT_IN, out, print).mistakes == []
    return out


def in_app(app):
    pictures = (json.loads(element.proto.json or "{}").get("picture") for element in app.get("bidi_component"))
    return next(filter(None, pictures))["parts"]


def opened(page, link):
    page.evaluate(
        "(link) => (history.replaceState(null, '', `#${link}`), dispatchEvent(new Event('hashchange')))", link
    )
    page.wait_for_selector("body[aria-busy=false]")
    expect(page.locator(".plot:not(:has(.main-svg, .sketch))")).to_have_count(0)  # no chart is blank
    return page.locator("#film > .sheet").evaluate(PAINTED)


def test_every_step_shows_the_apps_figures_and_answer(site, browse, visit):
    page, app = browse((site / "index.html").as_uri() + "#view=shape"), visit("course")
    for step in folder.steps():
        link = {"lesson": step.lesson, "step": str(step.number)} | ({"guess": "0"} if step.opening.question else {})
        others = {key: list(picker.titles)[-1] for key, picker in step.opening.pickers.items()}
        link |= others if step.number == 1 else {}
        del app.session_state[PAGE_ON_SHOW]  # so that the link is read
        app.query_params = dict(link)
        app.run()
        assert opened(page, urlencode(link)) == in_app(app), link
        for answer in page.locator("#answer > .part").all():
            assert json.loads(answer.evaluate("(part) => part.painted"))["html"] in [
                element.proto.body for element in app.get("html")
            ]
        expect(page.locator("#answer .notice")).to_have_count(int(bool(step.opening.question)))


def test_the_race_plays_and_answers_from_what_is_stored_within_the_size_limits(site, browse):
    page, asked = browse(written(site, "", "blank.html").joinpath("blank.html").as_uri(), phone=True), set()
    page.on("request", lambda request: asked.add(unquote(urlsplit(request.url).path).rpartition("/")[2]))
    page.goto((site / "index.html").as_uri())
    expect(page.locator(".player button")).to_have_text("Pause")
    expect(page.locator(".sketch").first).to_be_visible()
    expect(page.get_by_text("Recorded with CCL Lab")).to_be_visible()
    sizes = {path.name: path.stat().st_size for path in site.rglob("*.*")}
    assert 1_000_000 < sum(sizes.get(name, 0) for name in asked) < 3_000_000 and sum(sizes.values()) < 15_000_000
    page.get_by_role("button", name="Corruption").tap()
    page.get_by_role("slider", name="Severity").fill("5")
    expect(page.get_by_text("at severity 5")).to_be_visible()
    totals = [one.accuracies for run in race.recorded() for one in stored.answers(run, "gaussian_noise", 5).networks]
    assert sorted(page.locator("td.total").all_inner_texts()[1:]) == sorted(totals)
    page.get_by_role("button", name="Sobel view").tap()
    expect(page.get_by_text("CCL · shape")).to_be_visible()

    opened(page, "lesson=forgetting&step=3")
    expect(page.get_by_role("button", name="Heatmap")).to_be_disabled()
    page.get_by_role("button", name="Next to nothing").tap()
    expect(page.locator(".player button")).to_have_text("Pause")
    expect(page.locator("#answer")).to_be_empty()
    page.get_by_role("slider", name="Time").fill("50")
    expect(page.locator("#answer")).to_contain_text("✓ Right.")
    page.get_by_role("slider", name="Time").fill("20")
    page.get_by_role("button", name="Heatmap").tap()
    expect(page.get_by_text("Read down a column")).to_be_visible()
    assert page.url.endswith("#lesson=forgetting&step=3&guess=0&at=20&view=heatmap")
    opened(page, "lesson=comparison&guess=2")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_an_authors_lesson_works_on_the_site_and_its_words_stay_words(tmp_path, browse, command, monkeypatch):
    monkeypatch.setattr(stored, "DAMAGES", [])  # the race has a test of its own
    hostile = "</script><img src=//example.org/x>"
    course, out = written(tmp_path / "course", LESSON.replace("Class-IL", hostile) + hostile), tmp_path / "out"
    written(out, "mine", "index.html")
    assert "there already" in command("site", str(out), "--course", str(course), code=2).err
    (out / "index.html").unlink()
    command("site", str(out), "--course", str(course))
    page = browse((out / "index.html").as_uri() + "#lesson=memory")
    page.get_by_role("button", name="Two hundred images").click()
    page.get_by_role("slider", name="Time").fill("50")
    expect(page.locator("#answer")).to_contain_text("✓ Right. Average accuracy: Ten images")
    page.locator("#next").click()
    page.get_by_role("button", name=hostile).click()
    expect(page.locator("#answer")).to_have_text("✗ The answer here: Task-IL.")
    page.locator("#next").click()
    expect(page.locator("h1")).to_have_text(TITLES[2])
    expect(page.locator("#prose")).to_contain_text(hostile)
