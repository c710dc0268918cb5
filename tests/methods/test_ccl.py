import numpy as np
import pytest
import torch
from torch.testing import assert_close

from ccl import sobel
from ccl.methods.parts.batch import Batch
from ccl.vision.augment import Augmentation
from tests.methods.bench import advance, batch_of, finish, learner, trainer_of
from tests.methods.by_hand import assert_losses, assert_moved, ce, differences, gradient, mse, pixels, twin, vector

# All different, so that a swapped weight or a missing stop-gradient shows.
WEIGHTS = {"shape_to_working": 2, "working_to_shape": 3, "semantic_to_working": 5, "semantic_to_shape": 7}
ROWS = {
    "full": ({}, "semantic", ["W", "I", "W←I", "I←W", "W←S", "I←S"]),
    "no mutual sharing": ({"mutual_sharing": False}, "semantic", ["W", "I", "W←S", "I←S"]),
    "no shape learner": ({"shape_learner": False}, "semantic", ["W", "W←S"]),
    "no semantic memory": ({"semantic_memory": False}, "working", ["W", "I", "W←I", "I←W"]),
    "none": ({"shape_learner": False, "semantic_memory": False}, "working", ["W"]),
}


def edges(images):
    return pixels(torch.from_numpy(sobel(images.numpy()))[..., None].expand_as(images))


@pytest.mark.parametrize("backbone", ["mlp", "cnn"])
@pytest.mark.parametrize("row", ROWS)
def test_each_ablation_row_follows_the_equations(row, backbone):
    switches, predictor, present = ROWS[row]
    method = advance(trainer_of("ccl", shape=(10, 10, 3), backbone=backbone, lr=0.01, **WEIGHTS, **switches), 1)
    before, new = twin(method), batch_of(method, 1)
    old, n = before.buffer.contents, len(new)
    images = torch.cat([new.examples.images, old.images])
    w = before.working(pixels(images))
    i = before.shape(edges(images)) if "I" in present else w
    s = before.semantic(pixels(old.images)) if "W←S" in present else w[n:]
    terms = {
        "W": ("working: labels", ce(w[:n], new.labels) + ce(w[n:], old.labels)),
        "I": ("shape: labels", ce(i[:n], new.labels) + ce(i[n:], old.labels)),
        "W←I": ("working ← shape", 2 * mse(w, i)),
        "I←W": ("shape ← working", 3 * mse(i, w)),
        "W←S": ("working ← semantic", 5 * mse(w[n:], s)),
        "I←S": ("shape ← semantic", 7 * mse(i[n:], s)),
    }

    assert_losses(method.observe(new), dict(terms[key] for key in present))
    # Differentiating each network's own loss alone is what the stop-gradients mean.
    for letter, name in (("W", "working"), ("I", "shape"))[: 1 + ("I" in present)]:
        own, network = sum(terms[key][1] for key in present if key[0] == letter), before.get_submodule(name)
        assert_moved(method.get_submodule(name), network, -0.01 * gradient(own, network.parameters()))
    assert method.predictor == predictor


def test_the_three_networks_start_alike():
    method = learner("ccl", backbone="cnn")
    assert not differences(method.working.state_dict(), method.shape.state_dict())
    assert not differences(method.working.state_dict(), method.semantic.state_dict())


def test_without_mutual_sharing_the_shape_learner_changes_nothing_else():
    rows = trainer_of("ccl", mutual_sharing=False), trainer_of("ccl", shape_learner=False)
    for trainer in rows:
        finish(trainer)
    assert not differences(*(trainer.method.semantic.state_dict() for trainer in rows))


@pytest.mark.parametrize(("steps", "kept"), [(0, 1 / 2), (1, 2 / 3), (8, 0.9), (500, 0.95)])
def test_the_semantic_memory_averages_the_updated_weights_with_a_warm_up(steps, kept):
    method = learner("ccl", lr=1, rate=1, horizon=None, decay=0.95)
    method.clock.total_steps = steps
    old = vector(method.semantic.parameters())
    method.observe(batch_of(method, 0))
    expected = kept * old + (1 - kept) * vector(method.working.parameters())
    assert_close(vector(method.semantic.parameters()), expected, atol=1e-7, rtol=1e-6)


def test_the_semantic_memory_gathers_its_own_statistics_on_replayed_images():
    method = advance(trainer_of("ccl", backbone="cnn"), task=1)
    before = twin(method)
    convolution, norm = before.semantic.stages[0]
    maps = convolution(pixels(before.buffer.contents.images))
    method.observe(batch_of(method, 1))
    after = method.semantic.stages[0][1]
    assert_close(after.running_mean, 0.9 * norm.running_mean + 0.1 * maps.mean((0, 2, 3)))
    assert_close(after.running_var, 0.9 * norm.running_var + 0.1 * maps.var((0, 2, 3)))


def test_the_shape_learner_is_tested_on_edges():
    method = learner("ccl")
    batch = batch_of(method, 0)
    assert_close(method.predict(batch, "shape", None), method.shape(edges(batch.examples.images)))


def test_the_rgb_control_is_no_copy_of_the_working_model():
    method = learner("ccl", shape_filter="rgb")
    assert method.observe(batch_of(method, 0))["working ← shape"] > 0


def test_an_image_and_its_second_view_share_crop_and_flip():
    examples = batch_of(learner("ccl", shape_filter="rgb"), 0).examples
    augmentation = Augmentation(crop=2, flip=True)
    batch = Batch(examples, torch.from_numpy(augmentation.draw(np.random.default_rng(0), 5)), augmentation)
    assert torch.equal(batch.inputs, batch.shapes)
    assert not torch.equal(batch.inputs, Batch(examples).inputs)


def test_the_buffer_holds_unaugmented_images_and_no_logits():
    trainer = trainer_of("ccl", augmentation=Augmentation(crop=2, flip=True))
    finish(trainer)
    stored, originals = trainer.method.buffer.contents, trainer.scenario.train
    known = {image.tobytes(): label for image, label in zip(originals.images, originals.labels, strict=True)}
    assert [known.get(image.tobytes()) for image in stored.images.numpy()] == stored.labels.tolist()
    assert stored.logits is None


def kl(logits, teacher):
    return (teacher.softmax(1) * (teacher.log_softmax(1) - logits.log_softmax(1))).sum(1).mean()


def test_the_step_of_the_authors_code():
    theirs = {"alpha": 0.4, "beta": 0.6, "distance": "kl", "one_mean": True, "one_pass": False}
    method = advance(trainer_of("ccl", shape=(10, 10, 3), backbone="cnn", lr=0.01, **WEIGHTS, **theirs), 1)
    before, new = twin(method), batch_of(method, 1)
    old = before.buffer.contents  # both replay batches hold all of it
    images, labels = torch.cat([new.examples.images, old.images]), torch.cat([new.labels, old.labels])
    w, i, s = before.working(pixels(images)), before.shape(edges(images)), before.semantic(pixels(old.images))
    expected = {"working ← shape": 2 * kl(w, i), "shape ← working": 3 * kl(i, w)}
    for place, (name, view, joint, pull) in enumerate([("working", pixels, w, 5), ("shape", edges, i, 7)]):
        alone = before.get_submodule(name)(view(old.images))
        expected |= {
            f"{name}: labels": ce(joint, labels),
            f"{name} ← semantic": pull * kl(alone, s),
            f"{name}: stored logits": 0.4 * mse(alone, old.logits[..., place]),
            f"{name}: second replay": 0.6 * ce(alone, old.labels),
        }

    assert_close(method.observe(new), {name: term.detach() for name, term in expected.items()}, rtol=1e-3, atol=1e-5)
    for name in ("working", "shape"):
        own, network = sum(expected[key] for key in expected if key.startswith(name)), before.get_submodule(name)
        assert_moved(method.get_submodule(name), network, -0.01 * gradient(own, network.parameters()))


def test_each_learner_stores_its_own_logits():
    method = learner("ccl", alpha=0.1)
    before, batch = twin(method), batch_of(method, 0)
    method.observe(batch)
    expected = before.working(pixels(batch.examples.images)), before.shape(edges(batch.examples.images))
    assert_close(method.buffer.contents.logits.unbind(2), expected)


@pytest.mark.parametrize("one_crop", [True, False])
def test_the_second_view_may_have_a_crop_of_its_own(one_crop):
    method = learner("ccl", shape_filter="rgb", one_crop=one_crop, augmentation=Augmentation(crop=2, flip=True))
    assert torch.equal(*method.views(method.augmented(batch_of(method, 0).examples)).values()) == one_crop
