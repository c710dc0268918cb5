"""What is on the screen fits it, and its labels agree with its pictures."""

import re
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

import ccl
from app.charts.training import WHITE_ABOVE
from app.navigation import PAGES
from app.watch import race

PROJECTOR, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 844}
DRAWN = """() => document.querySelector("[data-test-script-state=notRunning]")
  && !document.querySelector("[data-testid=stSkeleton], .st-key-view .sheet:empty:not(.columns *)")
  && [...document.querySelectorAll(".plot:not(:has(.sketch))")]
    .every((plot) => plot._fullLayout?.width === plot.clientWidth)"""
MISFITS = """() => {
  const all = (what, within = document) => [...within.querySelectorAll(what)].filter((one) => one.checkVisibility());
  const name = (one) => `${one.dataset.testid ?? one.getAttribute("class")} "${one.textContent.slice(0, 30)}"`;
  const overlaps = (things) => things.flatMap((one, place) => things.slice(place + 1).flatMap((other) => {
    const [a, b] = [one, other].map((thing) => thing.getBoundingClientRect());
    const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
    const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
    const apart = across < 2 || down < 2 || one.contains(other) || other.contains(one);
    return apart ? [] : [`${name(one)} covers ${name(other)}`];
  }));
  const kinds = ["Button", "Checkbox", "Slider", "ButtonGroup", "PopoverButton", "Selectbox", "MultiSelect",
    "NumberInput", "TextInput", "DownloadButton"].map((kind) => `[data-testid=st${kind}]`);
  const wide = all("[data-testid=stMain], .scroll:has(.answers), .katex-display");
  return [
    ...wide.filter((one) => one.scrollWidth > one.clientWidth + 2).map((one) => `${name(one)} scrolls sideways`),
    ...overlaps(all(`${kinds}, .player, .plot, .diagram, .answers, .tasks`)),
    ...all(".plot").flatMap((plot) => overlaps(all(".xtick text:not([transform*=rotate])", plot))),
  ];
}"""
# As a reader would: where each line ends on the screen, against the labels of the axis.
READ_OFF = """(sketch) => {
  const middle = ({ top, bottom }) => (top + bottom) / 2, texts = [...sketch.querySelectorAll("text")];
  const [low, high] = ["0%", "100%"].map((level) =>
    middle(texts.find((text) => text.textContent === level).getBoundingClientRect()));
  const end = (line) => DOMPoint.fromPoint([...line.points].at(-1)).matrixTransform(line.getScreenCTM()).y;
  return [...sketch.querySelectorAll("polyline")].map((line) => (100 * (end(line) - low)) / (high - low));
}"""


@pytest.fixture(scope="module")
def runs(shared_server):
    small = {"backbone": "mlp", "device": "cpu", "train_per_class": 16, "test_per_class": 4, "epochs": 2}
    asked = {
        "er": {"method": "er", "buffer_size": 10},
        "er40": {"method": "er", "buffer_size": 40},
        "ccl": {"method": "ccl", "buffer_size": 20},
        "sgd": {"method": "sgd", "test_per_class": 60},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CCL_HOME", shared_server.environment["CCL_HOME"])
        return {key: ccl.train(ccl.RunConfig(**small | own)) for key, own in asked.items()}


class Tab:
    """One page, which follows links without being loaded again."""

    def __init__(self, page, address):
        self.page, self.answers = page, 0
        page.on("websocket", lambda socket: socket.on("framereceived", self._hear))
        self.act(lambda: page.goto(address))

    def _hear(self, frame):
        message = ForwardMsg.FromString(frame)
        self.answers += message.HasField("script_finished") and message.script_finished == 0

    def act(self, action):
        before = self.answers
        action()
        for _ in range(9000):
            if self.answers > before:
                return self.settle()
            self.page.wait_for_timeout(10)
        pytest.fail(f"{self.page.url} gave no answer")

    def settle(self):
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        self.page.wait_for_function(DRAWN)

    def open(self, path):
        script = "(path) => (history.pushState({}, '', path), dispatchEvent(new PopStateEvent('popstate')))"
        self.act(lambda: self.page.evaluate(script, f"/{path}"))

    def pick(self, name):
        self.act(self.page.get_by_role("radio", name=name, exact=True).click)

    def misfits(self, size):
        self.page.set_viewport_size(size)
        self.settle()
        for _ in range(10):  # Streamlit lays a page out again a moment after its size has changed
            if not (found := self.page.evaluate(MISFITS)):
                break
            self.page.wait_for_timeout(200)
        return found

    def ends_on_screen(self, selector):
        box = self.page.locator(selector).last.bounding_box()
        return box["y"] + box["height"] <= PROJECTOR["height"]


@pytest.fixture
def tab(shared_server, browse):
    return Tab(browse("about:blank"), shared_server.address)


def test_home_plays_the_recorded_race_and_every_page_fits(tab, runs):
    page = tab.page
    expect(page.locator(".runner .state")).to_have_text(["recorded"] * 2)
    expect(page.locator(".diagram [data-part=buffer] image").first).to_be_attached()
    page.wait_for_function("document.querySelector('[data-pulse]').getAnimations().length")
    assert tab.ends_on_screen(".st-key-backstage-ways a")
    watched = f"train?run={runs['er'].id},{runs['ccl'].id}"
    views = [f"{watched}&view={view}" for view in ("overview", "shape", "corruption", "mechanism")]
    for path in ["", *(name for name in PAGES if name != "home"), *views]:
        tab.open(path)
        assert (path, tab.misfits(PHONE), tab.misfits(PROJECTOR)) == (path, [], [])


def test_homes_curves_need_no_plotly_and_each_line_ends_at_its_accuracy(tab):
    page, recorded = tab.page, race.recorded()
    page.get_by_role("slider", name="Time").fill(str(race.last_frame(recorded)))
    for sketch, run in zip(page.locator(".sketch").all(), recorded, strict=True):
        last = run.history().probes[-1]["accuracy"]
        expect(sketch.locator("circle")).to_have_count(len(last))
        assert sketch.evaluate(READ_OFF) == pytest.approx(last, abs=1)
    assert page.evaluate("window.Plotly") is None


def test_a_live_race_fits_a_projector_and_the_timeline_shows_no_task_before_its_end(tab):
    page = tab.page
    tab.open("train?methods=sgd,ccl&backbone=mlp&epochs=200")
    tab.act(page.locator(".st-key-start button").click)
    expect(page.locator(".total:has-text('% →')")).to_have_count(2)
    tab.act(page.locator(".st-key-pause button").click)
    assert tab.ends_on_screen("[data-testid=stSlider]") and tab.misfits(PROJECTOR) == []
    tab.act(page.get_by_text("Present", exact=True).click)
    for view in ("Heatmap", "Curves", "Mechanism", "Overview"):
        tab.pick(view)
        assert (view, tab.misfits(PROJECTOR), tab.ends_on_screen(".st-key-timeline")) == (view, [], True)
    assert len({page.locator(f".st-key-{key}").bounding_box()["y"] for key in ("pause", "step", "stop")}) == 1

    tab.act(lambda: page.get_by_role("slider", name="Timeline").press("ArrowLeft"))
    expect(page.get_by_text(re.compile("CCL has not finished task 4: it is in task"))).to_be_visible()
    expect(page.locator(".plot")).to_have_count(0)
    tab.act(page.locator(".st-key-stop button").click)


def test_the_sliders_and_the_timeline_stay_on_a_projector(tab, runs):
    watched = f"run={runs['er'].id},{runs['ccl'].id}"
    for path in (f"train?{watched}", f"?{watched}&present=true"):
        for view in ("corruption", "overview"):
            tab.open(f"{path}&view={view}")
            expect(tab.page.locator(f".st-key-view-{view} .answers").first).to_be_visible()
            assert tab.ends_on_screen(".st-key-timeline") and tab.ends_on_screen("[data-testid=stSlider]"), tab.page.url


def test_a_heatmap_outlasts_a_break_in_the_network_and_its_figures_are_black_or_white(shared_server, browse):
    page = browse("about:blank")
    page.route("**/plotly.min.js*", lambda route: route.abort())
    page.goto(f"{shared_server.address}/course?lesson=forgetting&step=3&guess=0&view=heatmap")
    expect(page.locator(".plot:empty").first).to_be_visible()
    with page.expect_event("requestfailed"):
        pass
    page.unroute("**/plotly.min.js*")
    figures = page.locator(".heatmap-label tspan")
    expect(figures).to_have_count(15 + 5)  # SGD after each task, and JOINT at its end
    inks = figures.evaluate_all("(all) => all.map((one) => [+one.textContent, getComputedStyle(one).fill])")
    assert {(value > WHITE_ABOVE, ink) for value, ink in inks if value != WHITE_ABOVE} == {
        (True, "rgb(255, 255, 255)"),
        (False, "rgb(0, 0, 0)"),
    }


def test_the_present_switch_covers_nothing_in_a_lesson(tab):
    tab.open("course?lesson=replay&step=2&guess=0&method=er&present=true")
    tab.act(tab.page.locator(".st-key-live button").click)
    expect(tab.page.get_by_role("button", name="Back to the recording")).to_be_visible()
    assert tab.misfits(PROJECTOR) == []


def test_labels_agree_with_their_pictures_and_go_onto_slides(tab, runs):
    page = tab.page
    watched = f"train?run={','.join(runs[key].id for key in ('er', 'er40', 'ccl'))}"
    tab.open(watched)
    expect(page.locator(".runner .name")).to_have_text(["ER (buffer 10)", "ER (buffer 40)", "CCL"])
    expect(page.get_by_text("40 images", exact=True)).to_be_visible()
    tab.act(page.locator("[data-view=heatmap]").first.click)
    tab.pick("Task-IL, masked")
    tab.pick("Shape learner")
    row = runs["ccl"].history().matrix("shape", "task_il")[-1]
    expect(page.locator(".runner").last).to_contain_text(f"Shape learner: Task-IL accuracy{np.mean(row):.1f}%")
    expect(page.get_by_text("ER (buffer 10) has no shape learner.")).to_be_visible()
    assert page.locator(".plot").evaluate_all("(plots) => plots.map((plot) => plot.data[0].z.at(-1))") == [row]

    tab.act(page.get_by_role("button", name="For slides").click)
    with page.expect_download() as download:
        page.get_by_role("button", name="This view as SVG").click()
    slide = Path(download.value.path()).read_text("utf-8")
    assert all(words in slide for words in (">ER (buffer 40)<", ">CCL<", f">{np.mean(row):.1f}%<"))

    tab.open(f"robustness?run={runs['er'].id}")
    expect(page.get_by_role("radio", name="test images")).to_have_text(["All test images"])
    tab.open(f"robustness?run={runs['sgd'].id}")
    expect(page.get_by_role("radio", name="test images", checked=True)).to_have_text("All test images")

    page.set_viewport_size(narrow := {"width": 1024, "height": 768})  # too little room for the columns' names
    tab.open(f"{watched}&view=heatmap&present=true")
    expect(page.locator(".plot:has(.xtick)")).to_have_count(3)
    assert tab.misfits(narrow) == []
