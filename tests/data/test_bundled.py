import numpy as np
import pytest

import ccl
from ccl.data import bundled
from ccl.data.bundled.styles import TINTS


def tints_of(split):
    colours = split.images.sum(axis=(1, 2)).astype(float)
    directions = TINTS / np.linalg.norm(TINTS, axis=1, keepdims=True)
    return (colours @ directions.T).argmax(axis=1)


def test_the_archive_is_small_balanced_and_has_no_image_in_two_splits():
    data = bundled.fashion()
    splits = (data.train, data.validation, data.test)
    assert bundled.ARCHIVE.stat().st_size < 10e6
    assert [np.bincount(split.labels).tolist() for split in splits] == [[1200] * 10, [240] * 10, [240] * 10]
    assert len({image.tobytes() for split in splits for image in split.images}) == sum(map(len, splits))


@pytest.mark.parametrize("strength", [0, 0.5, 0.95])
def test_the_tint_gives_the_class_away_only_in_training(strength):
    data = bundled.fashion_colour(strength)
    assert np.mean(tints_of(data.train) == data.train.labels) == pytest.approx(
        strength + (1 - strength) / 10, abs=0.015
    )
    for split in (data.test, data.validation):
        assert np.mean(tints_of(split) == split.labels) == pytest.approx(0.1, abs=0.02)


def test_the_tint_does_not_show_in_the_shape_view():
    first, second = (ccl.sobel(bundled.fashion_colour(strength).train.images[:50]) for strength in (0, 1))
    assert np.abs(first.astype(int) - second).mean() < 1


def test_six_domains_share_the_classes_and_look_different():
    train = bundled.fashion_domains().train
    assert np.bincount(train.domains * 10 + train.labels).tolist() == [200] * 60
    looks = np.stack([train.images[train.domains == domain].mean(axis=0) for domain in range(6)])
    distances = np.abs(looks[:, None] - looks).mean(axis=(2, 3, 4))
    assert distances[~np.eye(6, dtype=bool)].min() > 25
