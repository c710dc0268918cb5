import json
from html import escape
from urllib.parse import parse_qsl

import pytest

import ccl
from app import sheet
from app.course import folder, handover
from app.course.stage import Stage
from app.workspace import server
from ccl.data.public import DOWNLOADS
from ccl.hosting import rooms
from tests.app.test_pages import html
from tests.teaching.test_lessons import LESSON, written

STEPS = {f"{step.lesson}/{step.number}": step for step in folder.steps()}


@pytest.fixture
def own_course(tmp_path, monkeypatch):
    def use(text=LESSON):
        monkeypatch.setenv("CCL_COURSE", str(written(tmp_path / "course", text)))

    return use


@pytest.mark.parametrize("name", [name for name, step in STEPS.items() if step.opening.question])
def test_a_step_asks_before_it_answers(visit, name):
    step = STEPS[name]
    outcome, link = Stage.recorded(step.opening).outcome(), {"lesson": step.lesson, "step": str(step.number)}
    app = visit("course", **link)
    assert escape(step.opening.question) in html(app) and escape(outcome.because) not in html(app)
    assert "nothing to show" not in html(app)
    after = html(visit("course", **link, guess=str(step.opening.choices.index(outcome.answer))))
    assert "✓ Right." in after and outcome.because and escape(outcome.because) in after


@pytest.mark.parametrize("name", [name for name, step in STEPS.items() if step.opening.runs])
def test_a_step_draws_every_run_that_its_answer_can_read(name):
    stage = Stage.recorded(STEPS[name].opening)
    drawn = json.dumps(sheet.record(lambda: stage.draw(stage.last)), ensure_ascii=False)
    for label, run in stage.runs.items():
        assert label in drawn or f"<th>{run.config.method_type.title}</th>" in drawn


def test_a_picker_changes_the_question_with_the_runs_and_judges_no_guess(visit):
    assert "will SGD end lowest" in html(visit("course", lesson="scenarios", method="er"))
    shown = html(visit("course", lesson="scenarios", method="er", guess="0"))
    assert "will ER end lowest" in shown and "With these settings: Class-IL. ER ended at" in shown
    assert "✗" not in shown and "You said" not in shown
    assert "semantic memory scored" not in html(visit("course", lesson="memory", modules="0", guess="0"))


def test_optional_steps_can_be_skipped(visit):
    app = visit("course", lesson="structure", step="1")
    assert app.button(key="skip").click().run().subheader[0].value == "Building CCL"


def test_a_lesson_says_when_its_experiment_goes_the_other_way(visit, own_course):
    own_course(LESSON.replace("view =", 'because."Ten images" = "Less is more."\nview ='))
    assert "it went the other way" in html(visit("course", guess="1"))


def test_a_spoilt_step_names_its_mistake_and_leads_on(visit, own_course):
    own_course(LESSON.replace("heatmap", "heetmap"))
    app = visit("course")
    assert "memory.md, line 10: Unknown view" in html(app)
    app.button(key="next").click().run()
    assert "✓ Right." in html(app.button(key="guess-1").click().run())
    assert "It needs no block." in html(app.button(key="next").click().run())


def test_an_edited_heatmap_changes_its_metrics(visit):
    cells = {f"sgd-5-{task}": "50" for task in range(1, 6)}
    assert "50.0%</td>" in html(visit("course", lesson="judging", guess="0", **cells))


def test_a_live_run_says_how_it_stands_and_is_never_hidden(visit, until, monkeypatch):
    monkeypatch.setattr("app.course.live.SECONDS_PER_TASK", 600)
    link = {"lesson": "regularisation", "step": "3", "guess": "1"}
    app = visit("course", **link).button(key="live").click().run()
    elsewhere = visit("course", **link, live="1", method="si")
    assert "Still training, out of sight: EWC" in html(elsewhere)
    app.button(key="leave").click().run()
    until(lambda: not server().queue.jobs())
    back = visit("course", **link, live="1")
    assert "stopped · step" in html(back) and back.button(key="live").label == "Resume"
    assert "✓ Right." not in html(back)
    monkeypatch.setattr("app.course.live.SECONDS_PER_TASK", 0)
    back.button(key="live").click().run()
    until(lambda: [(run.status, run.config.seed) for run in ccl.list_runs()] == [("finished", 1)])
    assert "live, seed 1" in html(back.run()) and "most important quarter moved by" in html(back)


def test_a_view_without_headlines_says_that_its_runs_have_stopped(visit, until):
    link = {"lesson": "shape", "guess": "1"}
    visit("course", **link).button(key="live").click().run().button(key="leave").click().run()
    until(lambda: not server().queue.jobs())
    assert "Live, seed 1: stopped, 0 of 2 runs finished." in html(visit("course", **link, live="1"))


def test_the_links_to_train_hold_each_run_on_show_with_its_own_settings():
    for step in STEPS.values():
        stage, carried = Stage.recorded(step.opening), {}
        for form in handover.forms(stage):
            for method, label in form.methods.items():
                own = {key.removeprefix(f"{method}."): text for key, text in form.query.items() if key != "methods"}
                carried[label] = ccl.RunConfig(method=method, device="cpu", **{k: own[k] for k in own if "." not in k})
        assert {label: config.flat() for label, config in carried.items()} == {
            label: run.config.flat() for label, run in stage.runs.items()
        }
    on_chart = Stage.recorded(STEPS["comparison/1"].variant({"view": "memory", "scenario": "task"}))
    assert {form.query["scenario"] for form in handover.forms(on_chart)} == {"task"}


def test_a_method_without_a_buffer_goes_to_train_beside_one_with_a_buffer(own_course):
    own_course(
        LESSON.replace('"er", backbone = "mlp", buffer_size = 10', '"sgd", backbone = "mlp", scenario = "class"')
    )
    [form] = handover.forms(Stage.recorded(folder.steps()[0].opening))
    assert (form.query["methods"], form.query["buffer_size"]) == ("sgd,er", "200")
    assert ccl.RunConfig(method="sgd", buffer_size=200) == ccl.RunConfig(method="sgd")


def test_train_keeps_a_lessons_settings_while_its_dataset_is_still_to_be_fetched(visit):
    link = dict(parse_qsl(visit("course", lesson="memory", step="5").get("page_link")[0].proto.query_string))
    assert link["preset"] == "seminar" and not DOWNLOADS["cifar10"].is_ready()
    train = visit("train", **link)
    assert dict(train.query_params) == link and "left it out" not in html(train)


def test_a_room_takes_an_authors_question_and_keeps_guesses_stored_under_another_name(visit, own_course):
    own_course()
    room = rooms.create(server().owner)
    room.ask("earlier", "Which scenario tells the network the task?", ["Class-IL", "Task-IL"])
    room.guess(1, "earlier", 1)
    app = visit("course", step="2")
    app.button(key="close-question").click().run().button(key="reveal-question").click().run()
    assert [(one.right, one.counts()) for one in room.record.questions.values()] == [(["Task-IL"], [0, 1])]


def test_two_steps_that_ask_in_the_same_words_are_two_questions_to_a_room(visit, own_course):
    own_course(LESSON + LESSON.partition("\n")[2])
    room = rooms.create(server().owner)
    for step in ("1", "4", "1"):
        visit("course", step=step)
    assert len(room.record.questions) == 2
