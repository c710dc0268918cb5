import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import ccl
from ccl import RunConfig, UserError, store
from ccl.data import catalog, uploads
from ccl.export import paper
from ccl.jobs.control import Stopped
from ccl.research import plans, study
from ccl.research.compare import pool
from ccl.research.search import search
from ccl.research.sweep import sweep, train_all
from ccl.research.tuning import Tuner, in_this_process, tune_all
from ccl.settings import tuned
from tests.data.own_samples import as_npz, noise

QUICK = {"backbone": "mlp", "epochs": 4, "batch_size": 16, "buffer_size": 8, "device": "cpu"}


def bars(path, test_seed=1):
    labels = np.arange(80) % 4
    images = noise(0, (80, 8, 8)) // 2
    images[np.arange(80), 2 * labels] += 110
    return str(as_npz(path, x_train=images, y_train=labels, x_test=noise(test_seed, (8, 8, 8)), y_test=labels[:8]))


@pytest.fixture
def data(tmp_path):
    return bars(tmp_path / "bars.npz")


def keep(dataset, method, lr, trials=2, **settings):
    config = RunConfig(dataset=dataset, method=method, **settings)
    record = config.model_dump(mode="json")
    tried = [tuned.Trial(params={"lr": lr * (n + 1)}, accuracy=50 - n) for n in range(trials)]
    found = tuned.Tuning(method=method, buffer_size=config.buffer_size, seeds=1, trials=tried, settings=record)
    return tuned.save(found, config)


@given(st.integers(1, 4), st.integers(2, 30), st.floats(-2, 2))
def test_every_search_gets_all_its_trials_within_the_range(axes, trials, peak):
    def score(values):
        return -sum((math.log(value) - peak) ** 2 for value in values.values()) / 100

    start = {f"p{n}": 1.0 for n in range(axes)}
    tried = search(start, {(name,): 2.0 for name in start}, trials, score, lambda values: values["p0"] <= 3)
    assert len({repr(trial.params) for trial in tried}) == len(tried) == trials
    assert tried[0].params == start and all(trial.params["p0"] <= 3 for trial in tried)


def test_the_search_climbs_to_a_peak_and_away_from_divergence():
    def score(values):
        return None if values["lr"] > 0.3 else 90 - abs(math.log(values["lr"] / 0.05)) - abs(values["units"] - 40) / 9

    tried = search({"lr": 0.4, "units": 10}, {("lr",): 2, ("units",): 2}, 14, score, lambda values: True)
    assert tuned.best_of(tried).params == {"lr": 0.05, "units": 40}


def test_later_runs_use_what_the_command_found(command, data):
    options = [word for key, value in QUICK.items() for word in ("--set", f"{key}={value}")]
    assert command("tune", "--dataset", data, *options, "--dry-run", "--json")["methods"] == {}
    found = command("tune", "--dataset", data, "--method", "er,derpp", "--trials", "4", *options, "--json")
    assert [len(one["trials"]) for one in found["methods"].values()] == [4, 4] and found["estimated_seconds"] > 0
    assert ccl.list_runs() == []
    er = found["methods"]["er"]
    assert er["validation_accuracy"] == max(trial["accuracy"] for trial in er["trials"]) >= er["preset_accuracy"]
    assert "tuned on these images" in command("train", "--dataset", data, "--method", "er", *options).err
    assert ccl.list_runs()[0].config.params["lr"] == er["params"]["lr"]
    again = ccl.train(RunConfig(dataset=data, method="er", split="validation", seed=100, **QUICK))
    assert again.metrics["average_accuracy"] == pytest.approx(er["validation_accuracy"], abs=0.01)


def test_the_test_split_plays_no_part(data, tmp_path):
    first, second = (
        Tuner({"dataset": path, "method": "er", **QUICK}, trials=3).search().trials
        for path in (data, bars(tmp_path / "other.npz", test_seed=2))
    )
    assert first == second
    with pytest.raises(UserError, match="never looks at the test split"):
        Tuner({"dataset": data, "split": "test"}).search()


def test_a_given_parameter_is_held_and_goes_to_the_methods_that_have_it(data):
    er, derpp = Tuner.for_each(["er", "derpp"], {"dataset": data, "alpha": "0.3"})
    assert (list(er.axes), list(derpp.axes), derpp.start.params["alpha"]) == ([("lr",)], [("lr",), ("beta",)], 0.3)


def test_holding_a_parameter_loses_no_earlier_value(command, data):
    def params(method, **asked):
        config = RunConfig(dataset=data, method=method, **QUICK, **asked)
        assert tuned.notes([config]) == [f"The values for {config.method_type.title} were tuned on these images."]
        return config.params

    keep(data, "er", 0.011, **QUICK)
    keep(data, "der", 0.012, **QUICK, alpha=0.77)
    options = [word for key, value in (QUICK | {"lr": 0.05}).items() for word in ("--set", f"{key}={value}")]
    said = command("tune", "--dataset", data, "--method", "er,der,derpp", "--trials", "2", *options).out
    assert "ER has no parameter left to search" in said and "that set lr=0.05; the others keep" in said
    assert [params(method)["lr"] for method in ("er", "der", "derpp")] == [0.011, 0.012, 0.05]
    assert params("der")["alpha"] == 0.77 != params("der", lr=0.05)["alpha"]
    assert tuned.in_use(RunConfig(dataset=data, method="der", lr=0.05, **QUICK)).held == {"lr": 0.05}
    assert tuned.notes([RunConfig(dataset=data, method="er", lr=0.05, **QUICK)]) == []


@pytest.mark.parametrize("other", [{"epochs": 1}, {"batch_size": 4}, {"label_noise": 0.5}])
def test_tuning_under_other_conditions_loses_no_earlier_value(data, other):
    def rates():
        return [RunConfig(dataset=data, method="er", **asked).params["lr"] for asked in ({}, other)]

    first = keep(data, "er", 0.011)
    first.rename(first.with_name(f"{first.name.rpartition('-')[0]}.json"))  # the name does not matter
    keep(data, "er", 0.022, **other)
    assert rates() == [0.011, 0.022]
    keep(data, "er", 0.033)
    assert rates() == [0.033, 0.022] and len(list(first.parent.glob("*.json"))) == 2


def test_runs_with_other_values_are_not_called_tuned(data):
    keep(data, "er", 0.011)
    [note] = tuned.notes([RunConfig(dataset=data, method="er", lr=lr) for lr in (0.011, 0.3)])
    assert "not for some runs of ER" in note


@pytest.mark.parametrize("protocol", [{"tasks": "8,2"}, {"scenario": "blurry"}, {"scenario": "gcil-uniform"}])
def test_tuning_sweeps_tables_and_the_study_go_by_one_metric(small, here, protocol):
    shared = small | protocol | {"test_per_class": 20}
    trials = Tuner(shared | {"method": "er"}, trials=3).search().trials
    rates = [trial.params["lr"] for trial in trials]
    outcome = sweep(plans.expand(shared | {"method": "er", "seed": 100, "lr": rates, "select": True}, Path()), here)
    pooled = [run.metrics["pooled_accuracy"] for run in outcome.trials]
    assert pooled != pytest.approx([run.metrics["average_accuracy"] for run in outcome.trials])
    assert [trial.accuracy for trial in trials] == pytest.approx(pooled, abs=0.01)
    assert outcome.runs[0].config.params["lr"] == tuned.best_of(trials).params["lr"]
    table = paper.table(pool(outcome.trials))
    assert table.headers[1] == "Pooled accuracy" and f"lr={tuned.best_of(trials).params['lr']}" in "".join(
        table.rows[row][0] for row, column in table.marks if column == 1
    )
    if "tasks" in protocol:
        arms = study.by_arm(train_all(study.by_seed(study.plan(shared, 2)), here))
        assert study.conclude(arms).arms["er"] == [run.metrics["pooled_accuracy"] for run in arms["er"]]


def test_values_of_an_earlier_reading_still_apply_under_it_and_are_named_elsewhere(command, tmp_path):
    for number in range(12):
        (folder := tmp_path / "wide" / f"c{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(number, (20 + number, 90, 3))).save(folder / f"{number}.png")
    wide = {"dataset": str(tmp_path / "wide"), "method": "er", "backbone": "mlp", "epochs": 1}
    path = keep(**wide, lr=0.011, fit="stretch", group="none")
    stored = json.loads(path.read_text())
    settings = {key: value for key, value in stored["settings"].items() if key not in ("fit", "group")}
    path.write_text(json.dumps(stored | {"format": 1, "settings": settings | {"reader": 2}}))

    words = "tuned for ER on this dataset are not used: they were tuned with fit=stretch, group=none."
    options = [word for key, value in wide.items() for word in (f"--{key}", str(value))]
    assert words in command("train", *options).err
    with pytest.warns(UserWarning, match=words):
        assert ccl.train(RunConfig(**wide)).config.params["lr"] != 0.011
    with pytest.raises(UserError, match=words):
        RunConfig(**wide, tuned=True)
    assert "were tuned on these" in command("train", *options, "--set", "fit=stretch", "--set", "group=none").err
    assert ccl.list_runs()[0].config.params["lr"] == 0.011


def test_a_trial_is_trained_by_whoever_is_given(data):
    trained = []

    def train(experiment, progress):
        trained.append(experiment.config.params["lr"])
        return in_this_process(experiment, progress)

    [found] = tune_all([Tuner({"dataset": data, "method": "er", **QUICK}, trials=2)], lambda *_: None, train)
    assert trained == [trial.params["lr"] for trial in found.trials] and not list(store.folder().glob("*/run.json"))


def test_a_stop_keeps_nothing(data, home):
    def stop(done, total):
        if done > 0.9 * total:
            raise Stopped

    with pytest.raises(Stopped):
        tune_all(Tuner.for_each(["sgd", "er"], {"dataset": data, **QUICK}, trials=2), stop)
    assert not (home / "tuned").exists()


def test_values_follow_the_images_and_the_case(data, tmp_path):
    def lr(dataset=data, **settings):
        return RunConfig(dataset=dataset, method="er", **settings).params["lr"]

    preset = lr()
    keep(data, "er", 0.011, buffer_size=50)
    keep(data, "er", 0.022, buffer_size=500)
    assert (lr(buffer_size=100), lr(bars(tmp_path / "copy.npz"), buffer_size=400), lr(lr=0.3)) == (0.011, 0.022, 0.3)
    assert lr(tuned="false") == lr(bars(tmp_path / "b.npz", 2)) == lr(backbone="mlp") == lr(optimiser="adam") == preset
    with pytest.raises(UserError, match="has not been tuned"):
        lr(backbone="mlp", tuned=True)
    keep("fashion", "er", 0.033)
    assert lr("fashion") != lr("fashion", tuned=True) == 0.033


def test_a_study_gives_each_method_its_own_values_and_names_unequal_effort(data):
    def plan(**settings):
        return [arm[0] for arm in study.plan({"dataset": data, **settings}, 2).values()]

    keep(data, "ccl", 0.011)
    assert "for CCL, but not for ER" in tuned.notes(plan())[0]
    keep(data, "er", 0.022, trials=3)
    assert "different numbers of trials" in tuned.notes(plan())[0]
    assert [config.params["lr"] for config in plan()] == [0.011] * 5 + [0.022]
    assert tuned.notes(plan(tuned=False)) == []


def test_an_uploads_values_are_its_owners_and_go_with_it(data, tmp_path):
    ann, bob = (uploads.keep(owner, "bars.npz", (tmp_path / "bars.npz").read_bytes()) for owner in ("ann", "bob"))
    path = keep(ann, "er", 0.011)
    assert [RunConfig(dataset=name, method="er").params["lr"] == 0.011 for name in (ann, bob)] == [True, False]
    uploads.remove(ann)
    assert not path.exists()


@pytest.mark.parametrize("damage", [lambda text: text[:50], lambda text: json.dumps(json.loads(text) | {"format": 99})])
def test_a_file_that_cannot_be_read_is_named(data, damage):
    path = keep(data, "er", 0.011)
    path.write_text(damage(path.read_text()))
    with pytest.raises(UserError, match=path.name):
        RunConfig(dataset=data, method="er")


@pytest.mark.parametrize("name", ["fashion", "fashion-colour"])
def test_bundled_images_get_the_same_defaults_as_a_file(tmp_path, name):
    train, test = catalog.load(name).train, catalog.load(name).test
    path = as_npz(tmp_path / "a.npz", x=train.images, y=train.labels, x_test=test.images, y_test=test.labels)
    for method in ("er", "ccl"):
        named, own = (RunConfig(dataset=dataset, method=method).flat() for dataset in (name, path))
        assert {key for key in named if named[key] != own[key]} - {"tint_strength"} == {"dataset", "train_per_class"}


@pytest.mark.parametrize("version", ["tuned-v1", "tuned-v2"])
def test_stored_values_are_found_for_their_images(home, version):
    """Never remake the sample: add one for a new format."""
    samples = Path(__file__).parents[1] / "samples"
    shutil.copytree(samples / version, home / "tuned")
    (images,) = samples.glob("v1/home/uploads/*/stripes.npz")
    config = RunConfig(dataset=images, method="er", backbone="mlp", tuned=True)
    assert [trial.params["lr"] for trial in tuned.in_use(config).trials] == [0.042, 0.084, 0.17, 0.021]
