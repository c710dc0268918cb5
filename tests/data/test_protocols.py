import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ccl.data import blurry, subsets
from ccl.data.dataset import Dataset, Split
from ccl.data.scenario import build


def blank(classes, per_class):
    labels = np.arange(classes * per_class) % classes
    split = Split(np.zeros((len(labels), 1, 1, 1), np.uint8), labels)
    return Dataset(tuple(map(str, range(classes))), split, split)


def test_tasks_take_the_given_sizes_in_the_given_order():
    scenario = build(blank(6, 2), "class", 3, [5, 4, 3, 2, 1, 0], 0, np.arange(12), sizes=[1, 3, 2])
    assert [task.classes for task in scenario.tasks] == [(5,), (4, 3, 2), (1, 0)]


@given(st.integers(0, 1000), st.integers(1, 10), st.floats(0, 1), st.floats(0, 0.6))
def test_blurry_tasks_use_every_image_once_and_test_every_class_once(seed, count, disjoint, share):
    scenario = build(blank(10, 30), "blurry", count, range(10), seed, np.arange(300), blur=blurry.Blur(disjoint, share))
    for rows in ([task.train_rows for task in scenario.tasks], [task.test_rows for task in scenario.tasks]):
        assert sorted(np.concatenate(rows)) == list(range(300))
    tasks_with = np.bincount([label for task in scenario.tasks for label in task.classes])
    assert (tasks_with == 1).sum() >= round(10 * disjoint)


def test_the_two_shares_say_how_many_classes_leak_and_how_much():
    labels, homes = np.arange(20_000) % 20, [[label] for label in range(20)]
    tasks = blurry.draw_tasks(labels, homes, blurry.Blur(disjoint_share=0.25, blurry_share=0.2), seed=0)
    strays = np.concatenate([labels[rows][labels[rows] != task] for task, rows in enumerate(tasks)])
    assert len(set(strays)) == 15
    assert 0.9 * 3000 < len(strays) <= 3000  # some are dealt back to their own task


def test_a_long_tail_has_the_counts_of_cifar_10_lt():
    dataset = blank(10, 5000)
    counts = np.bincount(dataset.train.labels[subsets.training_rows(dataset, None, imbalance=100)])
    assert counts.tolist() == [5000, 2997, 1796, 1077, 645, 387, 232, 139, 83, 50]


@given(st.floats(0, 1), st.integers(0, 9))
def test_label_noise_makes_exactly_its_share_of_the_training_labels_wrong(share, seed):
    clean, rows = blank(4, 25), np.arange(60)
    noisy = subsets.with_label_noise(clean, rows, share, seed)
    wrong = np.flatnonzero(noisy.train.labels != np.arange(100) % 4)
    assert len(wrong) == round(share * 60) and set(wrong) <= set(rows)
    assert noisy.test.labels.tolist() == clean.train.labels.tolist() == [0, 1, 2, 3] * 25
