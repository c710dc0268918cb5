import json

import pytest

import ccl
from app.navigation import PAGES
from app.page_state import PageState
from ccl.inspection import robustness
from ccl.methods import METHODS
from ccl.settings.experiment import Experiment
from ccl.store.create import find_or_create


def html(app):
    def markup(parts):
        return "".join(part.get("html") or "".join(map(markup, part.get("columns", ()))) for part in parts)

    sheets = [json.loads(element.proto.json or "{}").get("picture") for element in app.get("bidi_component")]
    painted = "".join(markup(sheet["parts"]) for sheet in sheets if sheet)
    return "".join(element.proto.body for element in app.get("html")) + painted


def markdown(app):
    return "".join(element.value for element in (*app.markdown, *app.caption))


@pytest.mark.parametrize("page", PAGES)
def test_every_page_opens_on_an_empty_store(visit, page):
    assert 'class="notice error"' not in html(visit(page))


def test_the_methods_page_shows_each_methods_own_code(visit):
    app = visit("methods")
    for name, method in METHODS.items():
        assert not app.selectbox(key="methods-method").select(name).run().exception
        assert app.code[0].value.startswith("def observe(")
        assert method.equations[0] in app.latex[0].value


def test_train_offers_only_what_can_be_combined(visit):
    offered = visit("train", scenario="class").multiselect(key="train-methods").options
    assert "CCL" in offered and "PNN" not in offered
    assert visit("train", dataset="fashion-permuted").selectbox(key="train-scenario").options == ["Domain-IL"]
    assert "Epochs cannot be" in html(visit("train", epochs="many"))


def test_a_choice_survives_a_visit_to_another_page(visit):
    app = visit("train")
    app.text_input(key="train-buffer_size").set_value("150").run()
    for page in ("runs", "train"):
        app.query_params.clear()
        app.switch_page(f"../pages/{page}.py").run()
    assert app.text_input(key="train-buffer_size").value == "150"


def test_tasks_of_one_class_are_not_offered_in_task_il(visit, tiny):
    run = ccl.train(tiny("ewc", tasks=10, epochs=3))
    page = html(visit("train", run=run.id, view="heatmap", measure="task_il"))
    assert "is no bug" in page and "mean accuracy" in page
    assert "Told each" not in page and "Task-IL accuracy" not in page


def test_ewcs_failure_in_class_il_is_explained(visit, tiny):
    assert "is no bug" in html(visit("train", run=ccl.train(tiny("ewc", tasks=5, epochs=6)).id))


@pytest.mark.parametrize("page", ["train", "shape", "robustness", "compare", "runs"])
def test_every_view_of_a_run_keeps_its_names_as_text(visit, tiny, awkward_data, monkeypatch, page):
    run = ccl.train(tiny("ccl", dataset=str(awkward_data), tasks=2))
    if page == "robustness":
        robustness.evaluate(run, None, lambda done, total: None)
    offered, segments = {}, PageState.segments

    def noting(state, label, key, titles, *rest, **keywords):
        offered.setdefault(key, list(titles))
        return segments(state, label, key, titles, *rest, **keywords)

    monkeypatch.setattr(PageState, "segments", noting)
    visit(page, run=run.id)
    for view in [""] if page == "runs" else offered["view"]:
        app = visit(page, run=run.id, view=view)
        assert 'class="notice error"' not in html(app), view
        assert "<b>bold" not in html(app) and "![x]" not in markdown(app), view
    assert page != "train" or "&lt;b&gt;bold" in html(app)


def test_start_shows_its_run_or_its_refusal_at_once(visit, small, until, monkeypatch):
    app = visit("train", methods="sgd", run="gone", slow="false", **{key: str(value) for key, value in small.items()})
    assert "is not in this store" in html(app)
    page = html(app.button(key="start").click().run())
    assert 'class="runner"' in page and "is not in this store" not in page and "Training time" not in page
    until(lambda: [run.status for run in ccl.list_runs()] == ["finished"])
    assert (app.run().button(key="start").label, len(ccl.list_runs())) == ("Train again", 1)
    app.button(key="start").click().run()
    assert app.query_params["run"] == ccl.list_runs()[0].id != ccl.list_runs()[1].id

    def refuse(*arguments, **keywords):
        raise ccl.UserError("No room today.")

    monkeypatch.setattr("ccl.hosting.workspace.Workspace.start", refuse)
    assert "No room today." in html(app.button(key="start").click().run())


@pytest.mark.parametrize("page", ["runs", "train"])
def test_a_run_stopped_under_an_earlier_rule_offers_to_train_again(visit, tiny, until, monkeypatch, page):
    stopped, _ = find_or_create(Experiment(tiny()))
    monkeypatch.setattr(METHODS["er"], "revision", METHODS["er"].revision + 1)
    app = visit(page, run=stopped.id, slow="false")
    assert "Resume" not in [button.label for button in app.button]
    next(button for button in app.button if button.label == "Train again").click().run()
    until(lambda: [run.status for run in ccl.list_runs()] == ["finished", "interrupted"])


def test_a_study_goes_from_one_button_to_a_verdict(visit, awkward_data, until):
    app = visit("study", dataset=str(awkward_data), seeds="2", epochs="1")
    app.button(key="start").click().run()
    until(lambda: [run.status for run in ccl.list_runs()] == ["finished"] * 12)
    assert "over 2 paired seeds" in html(app.run())
    assert r"\begin{table}" in app.code[0].value


def test_the_runs_page_draws_one_page_of_a_thousand(visit, tiny):
    run = ccl.train(tiny())
    for copy in range(999):
        folder = run.path.with_name(f"{run.id}-{copy}")
        folder.mkdir()
        for name in ("run.json", "status.json"):
            (folder / name).write_bytes((run.path / name).read_bytes())
    app = visit("runs")
    assert (html(app).count('class="runner"'), app.caption[0].value) == (15, "1,000 runs, newest first.")


def test_the_race_says_what_its_percentages_measure_and_what_happened(visit, tiny):
    runs = [ccl.train(tiny(method)) for method in ("sgd", "ccl")]
    shown = html(visit("home", run=",".join(run.id for run in runs)))
    assert "averaged over all 3 tasks" in shown
    assert f"SGD went from {runs[0].accuracy[0][0]:.0f}% to {runs[0].accuracy[-1][0]:.0f}% and CCL went" in shown


def test_a_run_whose_images_are_gone_opens_without_an_error(visit, tiny, awkward_data):
    run = ccl.train(tiny(dataset=str(awkward_data), tasks=2))
    awkward_data.unlink()
    shown = html(visit("train", run=run.id, view="heatmap"))
    assert 'class="runner"' in shown and "notice error" not in shown and "Training time" not in shown
