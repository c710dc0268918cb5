import itertools
import shlex
from typing import get_args

import pytest

from ccl import RunConfig, UserError
from ccl.data import catalog
from ccl.methods import METHODS
from ccl.settings import published
from ccl.settings.fields import Preset, from_text


def paper(dataset, method, buffer_size=200, **rest):
    return RunConfig(dataset=dataset, method=method, buffer_size=buffer_size, preset="paper", **rest)


def test_overrides_beat_the_preset_in_either_spelling():
    config = RunConfig(method="derpp", epochs=7, alpha=0.25, params={"beta": 0.75})
    assert (config.epochs, config.params["alpha"], config.params["beta"]) == (7, 0.25, 0.75)
    assert (config.buffer_size, config.backbone) == (50, "cnn")


@pytest.mark.parametrize(("method", "weight"), [("der", "alpha"), ("derpp", "alpha"), ("ccl", "shape_to_working")])
def test_borrowed_weights_pull_as_hard_on_each_logit_when_there_are_fewer(method, weight, awkward_data):
    def params(**settings):
        return RunConfig(method=method, **settings).params

    tuned, few = params(dataset="cifar10"), params(dataset=awkward_data)
    assert few[weight] / catalog.describe(str(awkward_data)).classes == pytest.approx(tuned[weight] / 10)
    assert few["lr"] == tuned["lr"]
    assert params(dataset="cifar10", scenario="domain")[weight] == pytest.approx(tuned[weight] / 5)
    assert params(dataset="cifar10", scenario="domain", tasks=2)[weight] == pytest.approx(tuned[weight] / 2)
    assert params(dataset="cifar100")[weight] == tuned[weight]
    assert params(dataset=awkward_data, params={weight: 0.7})[weight] == 0.7


def test_a_method_without_a_buffer_has_none():
    assert RunConfig(method="sgd", buffer_size=50) == RunConfig(method="sgd", buffer_size=200)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "derp"}, "Did you mean 'derpp'"),
        ({"dataset": "fashon"}, "Did you mean 'fashion'"),
        ({"dataset": "no/such.zip"}, "no file or folder"),
        ({"horizn": 1}, "Did you mean 'horizon'"),
        ({"buffer_size": -1}, "buffer_size cannot be -1"),
        ({"lr": "nan"}, "lr cannot be"),
        ({"lr": "0,1"}, "lr cannot be '0,1'"),
        ({"tasks": 11}, "at most 10 tasks"),
        ({"method": "pnn", "scenario": "class"}, "must be told an image's task"),
        ({"method": "ewc", "scenario": "gcil-uniform"}, "boundaries"),
        ({"dataset": "fashion-rotated", "scenario": "class"}, "Use --scenario domain"),
        ({"tint_strength": 0.5}, "no other dataset"),
        ({"horizon": 1, "decay": 0.9}, "only one"),
        ({"class_order": "0,1,2"}, "exactly once"),
    ],
)
def test_mistakes_name_their_cause(settings, message):
    with pytest.raises(UserError, match=message):
        RunConfig(**settings)


def test_a_horizon_and_a_decay_replace_each_other():
    assert RunConfig(decay=0.99).params["horizon"] is None
    assert paper("cifar10", "ccl").params["horizon"] is None
    assert paper("cifar10", "ccl", horizon=0.5).params["decay"] is None


def test_class_order_takes_names_and_numbers():
    assert RunConfig(class_order="Bag, Ankle boot,0,1,2,3,4,5,#6,7").class_order == (8, 9, *range(8))


@pytest.mark.parametrize(
    ("dataset", "scenario", "buffer", "gamma", "rate"),
    [
        *(("cifar10", "class", buffer, 0.1, 0.2) for buffer in (200, 500)),
        ("cifar100", "class", 200, 0.01, 0.06),
        ("cifar100", "class", 500, 0.01, 0.08),
        ("cifar100", "gcil-uniform", 200, 0.01, 0.09),
        ("cifar100", "gcil-longtail", 500, 0.01, 0.2),
        ("dn4il", "domain", 200, 0.01, 0.06),
        ("dn4il", "domain", 500, 0.01, 0.08),
    ],
)
def test_the_paper_preset_gives_ccl_its_published_settings(dataset, scenario, buffer, gamma, rate):
    config = paper(dataset, "ccl", buffer, scenario=scenario)
    tasks = {"class": 5, "domain": 6}.get(scenario, 20)
    protocol = {"backbone": "resnet18", "epochs": 50, "batch_size": 32, "crop": 4, "flip": True, "tasks": tasks}
    pulls = {"shape_to_working": 0.1, "semantic_to_working": 0.1, "working_to_shape": gamma, "semantic_to_shape": gamma}
    expected = protocol | pulls | {"train_per_class": None, "lr": 0.03, "decay": 0.999, "rate": rate}
    assert {key: config.flat()[key] for key in expected} == expected
    assert published.stand_ins(config) == []


@pytest.mark.parametrize(
    ("dataset", "method", "buffer", "expected"),
    [
        ("cifar10", "derpp", 200, {"lr": 0.03, "alpha": 0.1, "beta": 0.5}),
        ("cifar10", "derpp", 500, {"lr": 0.03, "alpha": 0.2, "beta": 0.5}),
        ("cifar10", "cls-er", 500, {"lr": 0.1, "consistency": 0.15, "plastic_rate": 0.9, "stable_rate": 0.1}),
        ("cifar100", "sgd", 200, {"lr": 0.03}),
        ("dn4il", "derpp", 500, {"alpha": 0.5, "beta": 0.1}),
        ("mnist", "der", 500, {"alpha": 1, "replay_batch_size": 128, "batch_size": 10, "epochs": 1, "backbone": "mlp"}),
        ("mnist", "gem", 200, {"lr": 0.01, "margin": 1}),
        ("mnist-permuted", "er", 200, {"lr": 0.2, "batch_size": 128, "replay_batch_size": 128, "tasks": 20}),
        ("mnist-permuted", "si", 200, {"lr": 0.1, "strength": 0.5, "damping": 1}),
        ("mnist-rotated", "si", 200, {"lr": 0.1, "strength": 1, "damping": 1}),
        ("mnist-rotated", "derpp", 200, {"lr": 0.1, "alpha": 1, "beta": 0.5}),
    ],
)
def test_the_paper_preset_gives_baselines_theirs(dataset, method, buffer, expected):
    assert {key: paper(dataset, method, buffer).flat()[key] for key in expected} == expected


def test_the_paper_preset_is_gentle_with_pretrained_weights():
    tuned = paper("cifar10", "er", backbone="resnet18-imagenet", frozen=False)
    assert tuned.params["lr"] == 0.005 and "fine-tuning" in published.stand_ins(tuned)[0]
    assert paper("cifar10", "er", backbone="resnet18-imagenet", frozen=True).params["lr"] == 0.1
    prompted = paper("cifar100", "l2p", backbone="dinov2-small")
    assert (prompted.params["lr"], prompted.epochs) == (0.03 * prompted.batch_size / 256, 5)


def test_every_method_resolves_on_every_benchmark_under_every_preset():
    resolved = 0
    for source, method, preset in itertools.product(catalog.SOURCES.values(), METHODS.values(), get_args(Preset)):
        for scenario in set(catalog.scenarios(source)) & set(method.scenarios):
            backbone = None if method.from_scratch else "dinov2-small"
            config = RunConfig(
                dataset=source.name, method=method.name, scenario=scenario, preset=preset, backbone=backbone
            )
            assert RunConfig(**config.flat()) == config
            assert all(published.stand_ins(config))
            resolved += 1
    assert resolved >= 2 * len(METHODS)


def test_an_unpublished_setting_says_what_stands_in():
    assert "Seq-CIFAR10 setting stands in" in published.stand_ins(paper("cifar100", "cls-er"))[0]
    assert "those for 500 stand in" in published.stand_ins(paper("cifar10", "er", 5000))[0]
    assert "Seq-MNIST setting stands in" in published.stand_ins(paper("mnist-rotated", "cls-er"))[0]


def test_a_published_figure_is_comparable_only_under_its_protocol():
    class_il, task_il = published.beside(paper("cifar10", "ccl", seed=3))
    assert (class_il.mean, class_il.comparable, task_il.mean) == (70.04, True, 94.49)
    assert published.beside(paper("cifar10", "ccl", epochs=5))[0].differences == ("epochs",)
    assert published.beside(paper("cifar10", "er", scenario="task"))[0].differences == ("scenario",)
    assert published.beside(paper("cifar10", "ccl", shape_learner=False))[0].mean == 69.21
    assert published.beside(paper("cifar100", "ccl", 500, tasks=20))[0].mean == 33.60
    assert not published.beside(RunConfig(dataset="cifar10", method="er"))[0].comparable
    assert published.beside(RunConfig()) == []


@pytest.mark.parametrize("method", METHODS)
def test_a_runs_command_spells_out_the_same_configuration(method):
    backbone = None if METHODS[method].from_scratch else "dinov2-small"
    config = RunConfig(
        method=method, class_order=list(range(9, -1, -1)), train_per_class=None, seed=4, backbone=backbone
    )
    words = shlex.split(config.command())[2:]
    pairs = [
        value.split("=") if flag == "--set" else (flag[2:].replace("-", "_"), value)
        for flag, value in zip(words[::2], words[1::2], strict=True)
    ]
    assert RunConfig(**{key: from_text(value) for key, value in pairs}) == config
