import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close

from ccl.methods.icarl import herd
from ccl.training.evaluation import evaluating
from tests.methods.bench import advance, batch_of, data_of, finish, trainer_of
from tests.methods.by_hand import assert_step, pixels, twin


def bce(logits, targets):
    return -(targets * logits.sigmoid().log() + (1 - targets) * (-logits).sigmoid().log()).sum(1).mean()


def directions(network, images):
    return F.normalize(twin(network).eval().features(pixels(images))).detach()


@pytest.mark.parametrize("backbone", ["mlp", "cnn"])
def test_old_classes_are_distilled_and_new_ones_taught(backbone):
    trainer = trainer_of("icarl", backbone=backbone)
    teacher = twin(advance(trainer, task=1, steps=0).working).eval()
    method = advance(trainer, task=1)
    before, batch = twin(method), batch_of(method, 1) + batch_of(method, 0)
    images = pixels(batch.examples.images)
    logits = before.working(images)
    expected = {
        "new classes": bce(logits[:, 2:4], torch.eye(6)[batch.labels, 2:4]),
        "old answers": bce(logits[:, :2], teacher(images)[:, :2].sigmoid()),
    }
    assert_step(method, before, method.observe(batch), expected)


@given(st.integers(0, 1000), st.integers(1, 12), st.integers(0, 15))
def test_herding_is_the_greedy_search(seed, size, count):
    features = F.normalize(torch.from_numpy(np.random.default_rng(seed).random((size, 5))))
    mean, order = F.normalize(features.mean(0), dim=0), herd(features, count).tolist()
    assert sorted(order) == list(range(size))
    for step in range(min(count, size)):
        gaps = [(mean - features[[*order[:step], row]].mean(0)).norm() for row in order[step:]]
        assert gaps[0] <= min(gaps) + 1e-12


def test_each_class_keeps_its_most_typical_images():
    method = advance(trainer_of("icarl", backbone="cnn", buffer_size=4), task=1, steps=0)
    data, stored = data_of(method, 0), method.buffer.contents
    for label in (0, 1):
        images = data.images[data.labels == label]
        assert torch.equal(
            stored.images[stored.labels == label], images[herd(directions(method.working, images), 2)[:2]]
        )


def test_the_nearest_exemplar_mean_predicts():
    method = advance(trainer_of("icarl", backbone="cnn"), task=2, steps=0)
    stored, batch = method.buffer.contents, batch_of(method, 0)
    means = [directions(method.working, stored.images[stored.labels == label]).mean(0) for label in range(4)]
    distances = torch.cdist(directions(method.working, batch.examples.images), F.normalize(torch.stack(means)))
    with evaluating(method):
        logits = method.predict(batch, "working", None)
    assert_close(logits[:, :4], -distances.square())
    assert logits[:, 4:].max() < -4


def test_without_means_the_outputs_predict():
    empty = trainer_of("icarl", buffer_size=0)
    finish(empty)
    for method in (empty.method, advance(trainer_of("icarl"), task=1)):
        batch = batch_of(method, 0)
        assert torch.equal(method.predict(batch, "working", None), method.working(batch.inputs))
