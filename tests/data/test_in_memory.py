import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.data import ConcatDataset, Subset, TensorDataset
from torchvision.datasets import ImageFolder

import ccl
from ccl.data import catalog
from tests.data.own_samples import as_folder, encoded, noise

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TREES = ("ash", "elm", "oak", "yew")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """An ImageFolder in which each picture's first value tells its tree."""

    def make(*trees, transform=None):
        root, files = tmp_path_factory.mktemp("trees"), {}
        for tree in trees:
            for i in range(4):
                pixels = noise([*root.name.encode(), TREES.index(tree), i])
                pixels[0, 0, 0] = TREES.index(tree)
                files[f"{tree}/{i}.png"] = encoded(pixels)
        return ImageFolder(as_folder(root, files), target_transform=transform)

    return make


def contents(*parts, **options):
    """Each class in order, with the trees that its pictures really show."""
    data = catalog.load(ccl.dataset(*parts, **options))
    labels = np.concatenate([data.train.labels, data.test.labels])
    shown = np.concatenate([data.train.images, data.test.images])[:, 0, 0, 0]
    return [(name, *(TREES[i] for i in np.unique(shown[labels == label]))) for label, name in enumerate(data.classes)]


def themselves(*trees):
    return [(tree, tree) for tree in trees]


def test_joined_folders_keep_their_classes(folder):
    old, new = folder("ash", "elm"), folder("oak", "yew")
    assert contents(old + new) == contents(old + new, folder(*TREES)) == themselves(*TREES)
    assert contents(old + folder("oak", "yew", transform=lambda y: y + 2)) == themselves(*TREES)
    assert contents(old + new, classes=TREES[::-1]) == themselves(*TREES[::-1])
    assert contents(folder(*TREES), folder("elm", "yew")) == themselves(*TREES)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.sets(st.sampled_from(TREES), min_size=2), min_size=1, max_size=3), st.randoms())
def test_no_nesting_changes_a_pictures_class(folder, lists, random):
    joined = ConcatDataset([folder(*lists[0])])
    for trees in lists[1:]:
        joined = Subset(folder(*trees) + joined, [])
        joined.indices = torch.tensor(random.sample(range(-len(joined.dataset), 0), len(joined.dataset)))
    assert sorted(contents(joined)) == themselves(*sorted(set().union(*lists)))


@pytest.mark.parametrize("transform", [lambda y: 1 - y, lambda y: torch.eye(2)[1 - y], {0: 7, 1: 3}.get])
def test_names_follow_a_target_transform(folder, transform):
    swapped = folder("ash", "elm", transform=transform)
    assert contents(swapped) == themselves("elm", "ash")
    assert contents(swapped, classes=swapped.classes) == themselves("ash", "elm")
    assert contents(swapped, classes=["first", "second"]) == [("first", "elm"), ("second", "ash")]


def test_a_target_transform_may_choose_and_merge_classes(folder):
    chosen = Subset(folder(*TREES, transform=lambda y: {2: 0, 3: 1}[y]), range(8, 16))
    assert contents(chosen) == themselves("oak", "yew")
    merged = contents(folder(*TREES, transform=lambda y: y % 2))
    assert merged == [("ash+oak", "ash", "oak"), ("elm+yew", "elm", "yew")]


def test_labels_that_could_mean_two_things_are_refused(folder):
    old, swap = folder("ash", "elm"), lambda y: 1 - y
    nameless = TensorDataset(torch.zeros(4, 8, 8, 3, dtype=torch.uint8), torch.arange(4) % 2)
    for parts in (
        [old + folder("oak", "yew", transform=swap)],
        [old, folder("ash", "elm", transform=swap)],
        [old + nameless],
    ):
        with pytest.raises(ccl.UserError, match=r"classes=\["):
            ccl.dataset(*parts)
    with pytest.raises(ccl.UserError, match="does not list: oak"):
        ccl.dataset(old, folder("ash", "oak"))
    with pytest.raises(ccl.UserError, match="classes are ash, elm, oak, yew"):
        ccl.dataset(old + folder("oak", "yew"), classes=["a", "b"])
