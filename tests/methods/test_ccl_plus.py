import io

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import ccl
from ccl.data import bundled
from ccl.errors import UserError
from ccl.export.network import export_network, export_weights
from ccl.inspection import attention, layers
from ccl.inspection.snapshot import final_snapshot
from ccl.methods.parts.balancing import log_shares
from ccl.training.evaluation import evaluating
from ccl.vision.shape import shape_view
from ccl.vision.shape_program import traceable_shape_view
from tests.methods.bench import advance, batch_of, finish, learner, trainer_of
from tests.methods.by_hand import ce, differences, pixels, twin, vector
from tests.methods.test_ccl import edges


def test_without_its_additions_the_step_is_ccls():
    plain = {"backbone": "cnn", "lr": 0.05, "momentum": 0, "weight_decay": 0, "shift": 0}
    plus, paper = trainer_of("ccl-plus", **plain), trainer_of("ccl", backbone="cnn")
    finish(plus), finish(paper)
    for network in paper.method.networks:
        assert not differences(*(trainer.method.get_submodule(network).state_dict() for trainer in (plus, paper)))


def test_both_learners_logits_are_shifted_by_the_classes_shares():
    method = advance(trainer_of("ccl-plus", shift=0.7), task=1)
    before, new = twin(method), batch_of(method, 1)
    old = before.buffer.contents
    shares = sum(np.bincount(labels, minlength=6) / len(labels) / 2 for labels in (new.labels, old.labels))
    shift, losses = 0.7 * torch.tensor(shares).float().clamp_min(1e-3).log(), method.observe(new)
    for name, view in (("working", pixels), ("shape", edges)):
        network = before.get_submodule(name)
        expected = sum(ce(network(view(part.images)) + shift, part.labels) for part in (new.examples, old))
        assert_close(losses[f"{name}: labels"], expected.detach())


def test_shares_follow_the_weights_of_the_batches():
    first, second = (batch_of(learner("er"), task) for task in (0, 1))  # each has three and two of its classes
    shares = log_shares(6, (1, first), (3, second), (5, None)).exp()
    assert_close(shares, torch.tensor([0.15, 0.1, 0.45, 0.3, 1e-3, 1e-3]))


@pytest.mark.parametrize("view", ["sobel", "rgb"])
def test_the_outline_memory_starts_as_the_shape_learner_and_averages_it(view):
    method = learner("ccl-plus", shape_filter=view, lr=1, rate=1, horizon=None, decay=0.95)
    first, method.clock.total_steps = vector(method.shape.parameters()), 500
    method.observe(batch_of(method, 0))
    assert_close(vector(method.outline.parameters()), 0.95 * first + 0.05 * vector(method.shape.parameters()))


def test_the_answer_is_the_sum_of_the_two_memories():
    method = advance(trainer_of("ccl-plus", backbone="cnn"), task=2)
    batch = batch_of(method, 1)
    with evaluating(method):
        expected = method.semantic(pixels(batch.examples.images)) + method.outline(edges(batch.examples.images))
        assert_close(method.predict(batch, method.predictor, None), expected)
    assert method.outline.stages[0][1].num_batches_tracked == method.clock.total_steps


@pytest.mark.parametrize(("switch", "predictor"), [("shape_learner", "semantic"), ("semantic_memory", "working")])
def test_without_one_voter_there_is_no_vote(switch, predictor):
    trainer = trainer_of("ccl-plus", **{switch: False})
    assert (trainer.method.predictor, len(finish(trainer)[-1]["networks"])) == (predictor, 2)


@pytest.mark.parametrize("name", ["sobel", "prewitt"])
def test_the_traceable_shape_view_is_opencvs_but_for_rounding(name):
    noise = np.random.default_rng(0).integers(100, 140, size=(20, 9, 14, 3), dtype=np.uint8)
    for images in (noise, bundled.fashion().test.images[::100]):
        error = traceable_shape_view(torch.tensor(images), name)[..., 0].numpy().astype(int) - shape_view(images, name)
        assert np.abs(error).max() <= 4 and np.abs(error).mean() < 0.1


@pytest.mark.parametrize(("scenario", "view"), [("class", "sobel"), ("task", "rgb")])
def test_the_exported_vote_needs_only_the_images(tiny, scenario, view):
    run = ccl.train(tiny("ccl-plus", dataset="fashion-colour", scenario=scenario, shape_filter=view, test_per_class=8))
    state, loaded = final_snapshot(run), torch.export.load(io.BytesIO(export_network(run))).module()
    images = state.test_sets()[1].images
    inputs = (torch.tensor(images), *[torch.ones(len(images), dtype=torch.int64)] * state.scenario.task_known)
    for network in (loaded, run.network()):
        np.testing.assert_allclose(network(*inputs).softmax(1), state.probabilities(images, 1, "vote"), atol=1e-3)
    assert b"outline.head.weight" in export_weights(run)


def test_a_vote_on_canny_edges_says_why_it_cannot_be_exported(tiny):
    with pytest.raises(UserError, match="canny filter cannot be exported"):
        export_network(ccl.train(tiny("ccl-plus", shape_filter="canny", test_per_class=2)))


def test_looking_inside_the_vote_shows_both_voters(tiny):
    state = final_snapshot(ccl.train(tiny("ccl-plus", backbone="cnn", test_per_class=4)))
    test = state.test_sets()[0]
    vote, *voters = (layers.activations(state, {0: test}, name) for name in ("vote", "semantic", "outline"))
    assert_close(vote, {name: torch.cat([voter[name] for voter in voters], 1) for name in voters[0]})
    for look in (attention.regions, attention.pixels):
        together, *alone = (look(state, test.images[0], 0, name) for name in ("vote", "semantic", "outline"))
        assert not any(np.allclose(together, heat, atol=0.01) for heat in alone)
    state.method.outline.head.weight.mul_(1e-9), state.method.outline.head.bias.zero_()
    for look in (attention.regions, attention.pixels):
        np.testing.assert_allclose(*(look(state, test.images[0], 0, name) for name in ("vote", "semantic")), atol=1e-4)


def test_the_shape_lab_shows_the_vote(tiny, visit):
    ccl.train(tiny("ccl-plus", dataset="fashion-colour", test_per_class=4))
    for view in ("saliency", "colour"):
        assert "Both memories" in str([element.proto for element in visit("shape", view=view).main if element.proto])
