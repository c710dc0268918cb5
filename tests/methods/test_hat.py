import pytest
import torch
from torch.testing import assert_close

from tests.methods.bench import advance, batch_of, learner, logits_when_learned_and_last, trainer_of
from tests.methods.by_hand import assert_losses, ce, pixels, twin


def test_a_step_spares_the_weights_between_taken_units_and_compensates_the_gates():
    method = advance(trainer_of("hat", max_slope=4), task=1)  # the second step of three: halfway from 1/4 to 4
    before, new, s = twin(method), batch_of(method, 1), 2.125
    (first, second), e = before.working.stages, before.embeddings
    gates, taken = (s * e[1]).sigmoid(), (4 * e[0]).sigmoid().detach()
    hidden = second(first(pixels(new.examples.images)).relu() * gates[:100]).relu() * gates[100:]
    expected = {
        "new images": ce(before.working.head(hidden)[:, 2:4], new.labels - 2),
        "free units used": 0.75 * (gates * (1 - taken)).sum() / (1 - taken).sum(),
    }
    to_weight, to_gates = torch.autograd.grad(sum(expected.values()), [second[1].weight, e])
    assert_losses(method.observe(new), expected)
    spared = torch.minimum(taken[100:, None], taken[None, :100])
    assert_close(
        method.working.stages[1][1].weight - second[1].weight, -0.05 * (1 - spared) * to_weight, atol=1e-8, rtol=1e-3
    )
    assert_close(
        method.embeddings - e, -0.05 * to_gates * 4 * ((s * e).cosh() + 1) / (s * (e.cosh() + 1)), atol=1e-6, rtol=1e-3
    )


def test_the_gates_harden_anew_in_each_epoch():
    method, slopes = learner("hat", max_slope=10), []
    method.clock.epoch_length = 3
    for method.clock.task_steps in range(4):
        slopes.append(method.draw_slope(None).item())
    assert slopes == pytest.approx([0.1, 5.05, 10, 0.1])


@pytest.mark.parametrize("backbone", ["mlp", "cnn", "resnet18"])
def test_with_gates_that_are_fully_open_or_shut_nothing_is_forgotten(backbone):
    trainer = trainer_of("hat", backbone=backbone, batch_size=12, weight_decay=0.01, lr=0.01)
    trainer.method.embeddings.data.sign_().mul_(5)
    assert_close(*logits_when_learned_and_last(trainer), rtol=0, atol=1e-6)
