"""The replay rules against their equations. The buffer is one replay batch, so all of it is replayed."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from ccl.methods.parts.batch import Batch
from tests.methods.bench import advance, batch_of, finish, learner, trainer_of
from tests.methods.by_hand import assert_moved, assert_step, ce, gradient, mse, pixels, twin, vector

pytestmark = pytest.mark.parametrize("backbone", ["mlp", "cnn"])  # batch norm shows which images share a pass


def in_second_task(name, scenario="class", **settings):
    method = advance(trainer_of(name, scenario, **settings), task=1)
    before = twin(method)
    return method, before, batch_of(method, 1), before.buffer.contents


def test_sgd_descends_the_cross_entropy(backbone):
    method = learner("sgd", backbone=backbone, lr=0.2)
    before, new = twin(method), batch_of(method, 1)
    loss = ce(before.working(pixels(new.examples.images)), new.labels)
    assert_step(method, before, method.observe(new), {"new images": loss})


def test_joint_is_one_stage_over_every_image(backbone):
    trainer = trainer_of("joint", backbone=backbone, epochs=2)
    seen, observe = [], trainer.method.observe
    trainer.method.observe = lambda batch: seen.append(batch.labels) or observe(batch)
    results = [event for event in trainer.run() if event and event["event"] == "task"]
    assert [result["task"] for result in results] == [2]
    assert torch.cat(seen).bincount().tolist() == [12] * 6
    assert len(set((torch.cat(seen[:3]) // 2).tolist())) == 3


def test_er_takes_one_mean_over_one_pass(backbone):
    method, before, new, old = in_second_task("er", backbone=backbone)
    logits = before.working(pixels(torch.cat([new.examples.images, old.images])))
    loss = ce(logits, torch.cat([new.labels, old.labels]))
    assert_step(method, before, method.observe(new), {"new and replayed images": loss})


def test_in_task_il_each_image_competes_within_its_own_task(backbone):
    method, before, new, old = in_second_task("er", "task", backbone=backbone)
    logits = before.working(pixels(torch.cat([new.examples.images, old.images])))
    labels = torch.cat([new.labels, old.labels])
    own_head = logits.view(-1, 3, 2)[torch.arange(len(labels)), labels // 2]
    assert_step(method, before, method.observe(new), {"new and replayed images": ce(own_head, labels % 2)})


def test_der_matches_the_stored_logits_in_a_separate_pass(backbone):
    method, before, new, old = in_second_task("der", backbone=backbone, alpha=3, one_pass=False)
    expected = {
        "new images": ce(before.working(pixels(new.examples.images)), new.labels),
        "stored logits": 3 * mse(before.working(pixels(old.images)), old.logits),
    }
    assert_step(method, before, method.observe(new), expected)


def test_der_in_one_pass_shares_the_batch_statistics(backbone):
    method, before, new, old = in_second_task("der", backbone=backbone, alpha=3, one_pass=True)
    logits = before.working(pixels(torch.cat([new.examples.images, old.images])))
    expected = {
        "new images": ce(logits[: len(new)], new.labels),
        "stored logits": 3 * mse(logits[len(new) :], old.logits),
    }
    assert_step(method, before, method.observe(new), expected)


@pytest.mark.parametrize("name", ["der", "derpp"])
def test_stored_logits_are_those_before_the_update_and_stay_so(name, backbone):
    method = learner(name, backbone=backbone, buffer_size=20)
    first = batch_of(method, 0)
    logits = twin(method).working(pixels(first.examples.images)).detach()
    method.observe(first)
    method.observe(batch_of(method, 1))
    assert_close(method.buffer.contents.logits[: len(first)], logits)


def test_derpp_draws_its_labelled_batch_independently(backbone):
    method, before, new, _ = in_second_task(
        "derpp", backbone=backbone, one_pass=False, alpha=3, beta=0.7, replay_batch_size=4
    )
    drawn, recall = [], method.recall
    method.recall = lambda: drawn.append(recall()) or drawn[-1]
    reported = method.observe(new)
    first, second = (batch.examples for batch in drawn)
    expected = {
        "new images": ce(before.working(pixels(new.examples.images)), new.labels),
        "stored logits": 3 * mse(before.working(pixels(first.images)), first.logits),
        "replayed images": 0.7 * ce(before.working(pixels(second.images)), second.labels),
    }
    assert not torch.equal(first.images, second.images)
    assert_step(method, before, reported, expected)


def test_er_ace_hides_absent_old_classes_from_new_images_only(backbone):
    method, before, new, old = in_second_task("er-ace", backbone=backbone)
    expected = {
        "new images": ce(before.working(pixels(new.examples.images))[:, 2:], new.labels - 2),
        "replayed images": ce(before.working(pixels(old.images)), old.labels),
    }
    assert_step(method, before, method.observe(new), expected)


def test_er_ace_is_plain_descent_in_the_first_task(backbone):
    method = advance(trainer_of("er-ace", backbone=backbone), task=0, steps=2)
    before, new = twin(method), batch_of(method, 0, rows=(0, 1, 2))  # class 1 is seen, and absent
    loss = ce(before.working(pixels(new.examples.images)), new.labels)
    assert_step(method, before, method.observe(new), {"new images": loss})


def test_cls_er_follows_the_surer_memory_for_each_image(backbone):
    method, before, new, old = in_second_task("cls-er", backbone=backbone, consistency=5)
    for copy in (method, before):
        copy.stable.head.bias[0] += 3  # so that it is the surer one on class 0 alone
    stored = pixels(old.images)
    plastic, stable = before.plastic(stored), before.stable(stored)
    stable_wins = [s.softmax(0)[y] > p.softmax(0)[y] for s, p, y in zip(stable, plastic, old.labels, strict=True)]
    target = torch.stack([s if wins else p for s, p, wins in zip(stable, plastic, stable_wins, strict=True)])
    logits = before.working(torch.cat([pixels(new.examples.images), stored]))
    expected = {
        "consistency": 5 * mse(before.working(stored), target),
        "new and replayed images": ce(logits, torch.cat([new.labels, old.labels])),
    }
    assert 0 < sum(stable_wins) < len(old)
    assert_step(method, before, method.observe(new), expected)


def test_in_task_il_cls_er_judges_its_memories_by_the_tasks_own_outputs(backbone):
    method = learner("cls-er", "task", backbone=backbone)
    batch = batch_of(method, 0, rows=(0, 1))  # two images of class 0
    method.stable.head.bias += torch.tensor([3.0, 0, 9, 9, 9, 9])  # surer within the task, and unsure outside it
    assert torch.equal(method.surer_memory(batch), method.stable(batch.inputs))


def test_cls_er_gives_each_memory_its_own_decay(backbone):
    paces = {"plastic_rate": 1, "plastic_decay": 0.2, "stable_rate": 1, "stable_decay": 0.7}
    horizons = {"plastic_horizon": None, "stable_horizon": None}
    method, before, new, _ = in_second_task("cls-er", backbone=backbone, **paces, **horizons)
    method.observe(new)
    for name, decay in (("plastic", 0.2), ("stable", 0.7)):
        old = vector(before.get_submodule(name).parameters())
        expected = decay * old + (1 - decay) * vector(method.working.parameters())
        assert_close(vector(method.get_submodule(name).parameters()), expected, atol=1e-7, rtol=1e-6)


@pytest.mark.parametrize("conflict", [True, False])
def test_agem_projects_only_a_conflicting_gradient(conflict, backbone):
    method, before, new, old = in_second_task("agem", backbone=backbone, buffer_size=18)

    def flat_gradient(data):
        return gradient(ce(before.working(pixels(data.images)), data.labels), before.working.parameters())

    g_r = flat_gradient(old)
    candidates = [replace(new.examples, labels=torch.full_like(new.labels, label)) for label in range(6)]
    new = Batch((min if conflict else max)(candidates, key=lambda data: flat_gradient(data) @ g_r))
    g = flat_gradient(new.examples)
    assert (g @ g_r < 0) == conflict
    method.observe(new)
    assert_moved(method.working, before.working, -0.05 * (g - (g @ g_r) / (g_r @ g_r) * g_r if conflict else g))


def test_agem_stores_an_equal_share_when_a_task_ends(backbone):
    trainer = trainer_of("agem", backbone=backbone, buffer_size=10)
    assert len(advance(trainer, task=0, steps=2).buffer) == 0
    finish(trainer)
    assert trainer.method.buffer.contents.tasks.tolist() == [0] * 3 + [1] * 3 + [2] * 4
