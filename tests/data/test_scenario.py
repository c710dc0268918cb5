from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccl import UserError
from ccl.data import gcil, shifts, subsets
from ccl.data.dataset import Dataset, Split
from ccl.data.scenario import build


def numbered(classes, per_class=12, domains=0):
    """Every image holds its own label and row."""
    labels = np.arange(classes * per_class) % classes
    images = np.zeros((len(labels), 4, 4, 1), np.uint8)
    images[:, 0, 0, 0], images[:, 0, 1, 0] = labels, np.arange(len(labels)) // classes
    split = Split(images, labels, np.arange(len(labels)) // classes % domains if domains else None)
    return Dataset(tuple(map(str, range(classes))), split, split, domains=tuple("abcdef"[:domains]))


def cut(dataset, kind, tasks, order=None, seed=0):
    return build(dataset, kind, tasks, order or range(len(dataset.classes)), seed, subsets.training_rows(dataset, None))


def test_seven_classes_make_three_tasks_of_three_two_and_two():
    assert [task.classes for task in cut(numbered(7), "class", 3).tasks] == [(0, 1, 2), (3, 4), (5, 6)]


@given(st.integers(2, 12).flatmap(lambda n: st.tuples(st.permutations(range(n)), st.integers(1, n))))
def test_class_tasks_hold_every_image_once_under_its_own_label(case):
    order, count = case
    scenario = cut(numbered(len(order)), "class", count, order)
    assert [label for task in scenario.tasks for label in task.classes] == order
    for part in (scenario.training_set, scenario.test_set):
        splits = [part(task) for task in range(count)]
        assert len({image.tobytes() for split in splits for image in split.images}) == 12 * len(order)
        for split, task in zip(splits, scenario.tasks, strict=True):
            assert np.array_equal(split.images[:, 0, 0, 0], split.labels)
            assert set(split.labels) == set(task.classes)


def test_without_domains_domain_il_shares_outputs_by_place():
    scenario = cut(numbered(4), "domain", 2, [3, 0, 1, 2])
    pairs = {
        (int(image[0, 0, 0]), label)
        for t in (0, 1)
        for s in [scenario.test_set(t)]
        for image, label in zip(s.images, s.labels, strict=True)
    }
    assert pairs == {(3, 0), (0, 1), (1, 0), (2, 1)}
    assert len(scenario.outputs) == 2


def test_with_domains_each_task_is_one_domain():
    scenario = cut(numbered(3, domains=3), "domain", 3)
    assert [set(scenario.training_set(task).domains) for task in range(3)] == [{0}, {1}, {2}]
    assert [task.name for task in scenario.tasks] == ["a", "b", "c"]


def test_a_domain_without_test_images_is_named():
    dataset = numbered(3, domains=3)
    with pytest.raises(UserError, match=r"Task 3 \(c\) has no test images"):
        cut(replace(dataset, test=dataset.test[dataset.test.domains < 2]), "domain", 3)


def test_a_permutation_is_the_same_in_training_and_testing_and_differs_by_task():
    scenario = cut(replace(numbered(3), shift="permuted"), "domain", 2)
    pixels = [
        {image.tobytes() for image in part(task).images}
        for task in (0, 1)
        for part in (scenario.training_set, scenario.test_set)
    ]
    assert pixels[0] == pixels[1] != pixels[2] == pixels[3]


def test_rotation_by_a_right_angle_is_exact():
    images = np.random.default_rng(0).integers(256, size=(2, 6, 6, 3), dtype=np.uint8)
    assert np.array_equal(shifts.rotate(images, 90), np.rot90(images, axes=(1, 2)))


@pytest.mark.parametrize("long_tailed", [False, True])
def test_gcil_follows_the_protocol_on_cifar_100_sizes(long_tailed):
    labels = np.arange(50_000) % 100
    phases = gcil.draw_phases(labels, range(100), 20, long_tailed)
    rows, class_counts = np.concatenate(phases), [len(set(labels[phase])) for phase in phases]
    assert len(set(rows)) == len(rows)
    assert all(len(phase) <= 1000 for phase in phases) and len(rows) > 18_000
    assert max(class_counts) <= 50 and len(set(class_counts)) > 5 and sum(class_counts) > 100
    widest = np.bincount(labels[phases[np.argmax(class_counts)]])
    present = np.flatnonzero(widest)
    slope = np.polyfit(present, np.log(widest[present]), 1)[0]
    assert slope == pytest.approx(np.log(0.984) * long_tailed, abs=0.005)


def test_gcil_tests_each_class_once_from_the_phase_that_brings_it():
    scenario, seen = cut(numbered(10, 50), "gcil-uniform", 6), set()
    for number, task in enumerate(scenario.tasks):
        assert set(scenario.test_set(number).labels) == set(task.classes) - seen
        seen |= set(task.classes)


def test_held_out_validation_images_are_stratified_and_not_trained_on():
    dataset = subsets.for_validation(numbered(3, 20))
    assert np.bincount(dataset.test.labels).tolist() == [2, 2, 2]
    assert len({image.tobytes() for split in (dataset.train, dataset.test) for image in split.images}) == 60
    assert len(dataset.train) == 54


def test_a_subset_takes_equally_from_every_domain():
    dataset = numbered(2, 30, domains=3)
    chosen = dataset.train[subsets.training_rows(dataset, 6)]
    assert np.bincount(chosen.labels * 3 + chosen.domains).tolist() == [2] * 6
