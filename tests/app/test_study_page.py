import json
import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest

import ccl
from ccl.research import past_studies, study
from ccl.research.sweep import runs_for
from tests.app.test_pages import html
from tests.research.test_tuning import bars, keep


@pytest.fixture
def settings(tmp_path):
    return {"dataset": bars(tmp_path / "bars.npz"), "backbone": "mlp", "epochs": "1"}


def studied(command, settings, seeds=2):
    options = [word for key, value in settings.items() for word in (f"--{key}", value)]
    return command("study", *options, "--seeds", str(seeds), "--json")


@pytest.fixture(autouse=True)
def in_threads(monkeypatch):
    monkeypatch.setattr("ccl.jobs.processes.Processes", lambda *_, **__: None)


@pytest.mark.parametrize("has_file", [True, False])
def test_a_study_is_still_there_after_its_images_are_tuned(visit, command, settings, home, has_file):
    first = studied(command, settings)
    if not has_file:
        shutil.rmtree(home / "studies")
    keep(settings["dataset"], "er", 0.011, backbone="mlp")  # so that the two studies share all arms but one
    second = studied(command, settings)
    assert first["runs"]["er"] != second["runs"]["er"]
    past = past_studies.gather("local", ccl.list_runs())
    assert [study.conclude(one.arms).as_json() for one in past] == [second, first]

    app = visit("study")
    app.selectbox(key="study-study").set_value(past[1].id).run()
    assert first["sentence"] in html(app) and not app.exception


def test_studies_that_share_runs_are_told_apart_without_their_files(command, settings, home):
    first = studied(command, settings)
    keep(settings["dataset"], "er", 0.011, backbone="mlp")
    second = studied(command, settings, seeds=3)
    shutil.rmtree(home / "studies")
    assert [study.conclude(one.arms).as_json() for one in past_studies.gather("local", ccl.list_runs())] == [
        second,
        first,
    ]


def test_a_study_is_its_owners_alone_and_goes_with_its_runs(command, settings, home):
    studied(command, settings)
    assert past_studies.gather("ann", []) == []
    [own] = past_studies.gather("ann", ccl.list_runs())
    assert len(own.runs) == 12
    past_studies.forget("ann")
    assert [path.name for path in (home / "studies").iterdir()] == ["local"]
    assert past_studies.gather("local", [run for run in own.runs if run.config.method == "er"]) == []


def test_an_unfinished_study_has_no_verdict_until_it_is_resumed(visit, settings, until):
    runs = runs_for(study.by_seed(study.plan(settings, 2)))
    past_studies.keep("local", study.by_arm(runs))
    [past] = past_studies.gather("local", runs)
    app = visit("study", study=past.id)
    assert "no verdict yet" in html(app)
    app.button(key="resume").click().run()
    until(lambda: all(run.status == "finished" for run in runs))
    assert study.conclude(past.arms).sentence() in html(app.run())


def test_a_stored_study_names_its_runs(home):
    """Never remake the sample: add one for a new format."""
    shutil.copytree(Path(__file__).parents[1] / "samples" / "studies-v1", home / "studies" / "local")
    [text] = (path.read_text() for path in (home / "studies" / "local").iterdir())
    names = json.loads(text)["arms"]
    runs = [Mock(id=name, **{"manifest.created": "2026-01-01T00:00Z"}) for arm in names.values() for name in arm]
    [past] = past_studies.gather("local", runs)
    assert {arm: [run.id for run in own] for arm, own in past.arms.items()} == names and len(past.runs) == 12
