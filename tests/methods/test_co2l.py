import math

import pytest
import torch
from torch.nn import functional as F

from tests.methods.bench import advance, batch_of, data_of, finish, learner, trainer_of
from tests.methods.by_hand import assert_losses, differences, gradient, twin, vector


def neighbours(encoder, projector, views, temperature):
    """For each view, log p of every other view."""
    z = F.normalize(projector(encoder.features(views)))
    scores = [{j: z[i] @ z[j] / temperature for j in range(len(z)) if j != i} for i in range(len(z))]
    totals = [torch.stack(list(row.values())).logsumexp(0) for row in scores]
    return [{j: score - total for j, score in row.items()} for row, total in zip(scores, totals, strict=True)]


@pytest.mark.parametrize("backbone", ["mlp", "cnn"])
def test_the_step_contrasts_new_anchors_and_distils_old_similarities(backbone):
    method = advance(trainer_of("co2l", backbone=backbone, distillation=2, teacher_temperature=0.05, warm_up=0), 1, 2)
    before, batch = twin(method), batch_of(method, 1, (0, 1, 6)) + batch_of(method, 0, (0, 6))
    views = before.two_views(batch.examples)  # the twin's dice fall the same way
    labels, new_anchors = batch.labels.tolist() * 2, (0, 1, 2, 5, 6, 7)

    log_p = neighbours(before.working, before.projector, views, 0.5)
    positives = [torch.stack([p for j, p in log_p[i].items() if labels[j] == labels[i]]) for i in new_anchors]
    old = neighbours(before.teacher, before.teacher_projector, views, 0.05)
    new = neighbours(before.working, before.projector, views, 0.2)
    expected = {
        "contrast": -0.5 / 0.07 * sum(p.mean() for p in positives) / 10,
        "old similarities": -2 * sum(old[i][j].exp() * new[i][j] for i in range(10) for j in old[i]) / 10,
    }
    assert_losses(method.observe(batch), expected)

    def trained(method):
        return [*method.working.stages.parameters(), *method.projector.parameters()]

    velocity = 0.9 * vector(before.optimiser.buffers()) + gradient(sum(expected.values()), trained(before))
    velocity += 1e-4 * vector(trained(before))
    move = -0.05 * (1 + math.cos(math.pi / 5)) / 2 * velocity  # the loop last set the rate for step 1 of 5
    assert (vector(trained(method)) - vector(trained(before)) - move).norm() < 1e-3 * move.norm()
    assert not differences(method.working.head.state_dict(), before.working.head.state_dict())


@pytest.mark.parametrize(("task", "step", "warmth"), [(1, 0, 0.1), (1, 4, 0.5), (1, 50, 1), (0, 0, 0.5), (0, 1, 1)])
def test_the_learning_rate_warms_up(task, step, warmth):
    method = learner("co2l", warm_up=0.1, first_task_factor=5)
    vars(method.clock).update(task=task, task_steps=step, task_length=100)
    assert method.warmth() == pytest.approx(warmth)


def test_the_first_task_is_longer_and_later_ones_include_the_buffer():
    assert [plan.steps for plan in trainer_of("co2l", first_task_factor=3).plans] == [9, 5, 5]


def test_the_probe_leaves_the_encoder_alone_and_the_teacher_copies_it():
    method = advance(trainer_of("co2l", backbone="cnn"), task=0, steps=2)
    before = twin(method)
    method.end_task(data_of(method, 0))
    assert differences(method.working.state_dict(), before.working.state_dict()) == ["head.weight", "head.bias"]
    assert not differences(method.teacher.state_dict(), method.working.state_dict())
    assert not differences(method.teacher_projector.state_dict(), method.projector.state_dict())


def test_the_probe_samples_classes_evenly_and_cuts_its_learning_rate():
    labels = torch.tensor([0] * 95 + [1] * 5)
    rows, rates = zip(*learner("co2l", probe_epochs=20).probe_steps(labels), strict=True)
    assert labels[torch.cat(rows)].float().mean() == pytest.approx(0.5, abs=0.04)
    assert rates == pytest.approx([1] * 12 + [0.2] * 3 + [0.04] * 3 + [0.008] * 2)


def test_the_probe_learns_old_classes_from_the_buffer():
    accuracy = finish(trainer_of("co2l", lr=0.001, probe_epochs=100))[-1]["networks"]["working"]["accuracy"]
    assert min(accuracy) > 80
