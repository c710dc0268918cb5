"""NCM, SLDA, RanPAC and GDumb against their batch formulas."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ccl
from ccl.inspection.snapshot import final_snapshot
from ccl.methods.gdumb import GreedyBuffer
from ccl.methods.parts.batch import Batch, Examples
from ccl.training.storage import stored_bytes
from tests.methods.bench import advance, data_of, finish, learner, trainer_of
from tests.methods.by_hand import vector


def trained(name, **settings):
    """The method after all tasks, with the features, labels and logits of all their images."""
    finish(trainer := trainer_of(name, **settings))
    method = trainer.method
    batch = Batch(Examples.join([data_of(method, task) for task in range(3)]))
    features = method.working.features(batch.inputs).double().numpy()
    return method, features, batch.labels.numpy(), method.predict(batch, "working", None).numpy()


def class_means(features, labels):
    return np.stack([features[labels == label].mean(0) for label in np.unique(labels)])


def test_ncm_scores_by_the_cosine_to_each_mean():
    _, features, labels, logits = trained("ncm")
    means = class_means(features, labels)
    np.testing.assert_allclose(logits, features @ means.T / np.linalg.norm(means, axis=1), rtol=1e-5)


def test_slda_is_batch_lda_and_its_covariance_counts_as_storage():
    method, features, labels, logits = trained("slda", shrinkage=0.3)
    means = class_means(features, labels)
    covariance = np.cov((features - means[labels]).T, bias=True)
    weights = np.linalg.solve(covariance + 0.3 * covariance.diagonal().mean() * np.eye(100), means.T)
    np.testing.assert_allclose(logits, features @ weights - (weights * means.T).sum(0) / 2, rtol=1e-4, atol=1e-2)
    assert stored_bytes(method) > covariance.nbytes


def test_slda_gives_one_head_in_any_order_of_tasks(on_backbone):
    heads = []
    for order, batch_size in (((0, 1, 2, 3), 8), ((3, 1, 0, 2), 5)):
        state = final_snapshot(ccl.train(on_backbone("slda", class_order=order, batch_size=batch_size)))
        heads.append(state.method.scores.weight[np.argsort(state.scenario.outputs)])
    torch.testing.assert_close(*heads, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("ridge", [5.0, None])
def test_ranpac_is_ridge_regression_on_random_features(ridge):
    method, features, labels, logits = trained("ranpac", columns=40, ridge=ridge)
    wide = np.maximum(features @ method.head[0].weight.double().numpy().T, 0)
    weights = np.linalg.solve(wide.T @ wide + (ridge or method.ridge) * np.eye(40), wide.T @ np.eye(6)[labels])
    np.testing.assert_allclose(logits, wide @ weights, atol=2e-3)
    assert stored_bytes(method) == 4 * 40 * (40 + 6)


@given(st.permutations(np.arange(4).repeat([3, 5, 8, 12]).tolist()), st.integers(1, 12))
def test_gdumbs_buffer_ends_balanced_in_any_order(labels, capacity):
    labels = torch.tensor(labels)
    stream = Examples(labels.byte().view(-1, 1, 1, 1), labels, torch.zeros_like(labels))
    buffer = GreedyBuffer(capacity, stream[:1])
    buffer.offer(stream, np.random.default_rng(0))
    held = buffer.contents
    counts = held.labels.bincount(minlength=4)
    assert len(held) == capacity and torch.equal(held.images.flatten().long(), held.labels)
    assert counts.max() - counts.min() <= 1


def test_gdumb_starts_each_task_from_the_first_weights():
    method, first = advance(trainer_of("gdumb"), task=1), vector(learner("gdumb").working.parameters())
    assert not torch.equal(vector(method.working.parameters()), first)
    method.begin_phase("train", data_of(method, 1))
    assert torch.equal(vector(method.working.parameters()), first)
