"""What is left open must suit the images."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ccl
from ccl.data import catalog
from ccl.settings.experiment import Experiment


@pytest.fixture
def images(tmp_path):
    def write(classes, per_class):
        rng, path = np.random.default_rng(0), tmp_path / f"{classes}-{per_class}.npz"
        train, test = np.arange(classes).repeat(per_class), np.arange(classes).repeat(2)
        x_train, x_test = (rng.integers(256, size=(len(y), 8, 8), dtype=np.uint8) for y in (train, test))
        np.savez(path, x_train=x_train, y_train=train, x_test=x_test, y_test=test)
        return str(path)

    return write


@pytest.mark.parametrize("preset", ["lecture", "seminar", "paper"])
@pytest.mark.parametrize(("per_class", "buffer"), [(12, 8), (100, 40), (600, 200)])
def test_a_default_buffer_holds_a_tenth_of_the_images_or_two_a_class(images, preset, per_class, buffer):
    assert ccl.RunConfig(dataset=images(4, per_class), method="er", preset=preset).buffer_size == buffer


@given(st.sampled_from(["fashion", "fashion-domains"]), st.integers(1, 600), st.sampled_from([1, 10, 100]))
def test_that_holds_for_a_named_dataset_that_is_cut_down(dataset, per_class, imbalance):
    config = ccl.RunConfig(
        dataset=dataset, method="er", train_per_class=per_class, imbalance=imbalance, scenario="class"
    )
    assert 20 <= config.buffer_size <= max(sum(Experiment(config).scenario.summary.task_sizes) / 10, 20)


def test_it_holds_for_a_download_that_is_not_here():
    assert [ccl.RunConfig(dataset="cifar10", train_per_class=n).buffer_size for n in (50, None)] == [50, 200]


def test_a_buffer_that_is_asked_for_stays(images):
    assert ccl.RunConfig(dataset=images(4, 12), method="er", buffer_size=200).buffer_size == 200


def test_own_images_are_all_trained_on(images):
    config = ccl.RunConfig(dataset=images(2, 1100))
    assert sum(Experiment(config).scenario.summary.task_sizes) == 2200


@pytest.mark.parametrize(("classes", "tasks"), [(2, [1, 1]), (3, [2, 1]), (4, [2, 2]), (6, [2, 2, 2])])
def test_there_are_two_tasks_at_least_so_that_one_can_be_forgotten(images, classes, tasks):
    scenario = Experiment(ccl.RunConfig(dataset=images(classes, 5))).scenario
    assert [len(task.classes) for task in scenario.tasks] == tasks


def test_the_images_are_looked_at_once_for_the_settings_and_once_for_training(images, small, monkeypatch):
    path, looks, imported = images(4, 8), [], catalog.imported
    monkeypatch.setattr(catalog, "imported", lambda *given: looks.append(given) or imported(*given))
    ccl.train(ccl.RunConfig(dataset=path, method="er", class_order="3,2,1,0", **small))
    assert len(looks) == 2
