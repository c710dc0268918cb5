import pytest
import torch

from ccl.training.evaluation import evaluating
from tests.methods.bench import advance, assert_losses, assert_moved, batch_of, ce, gradient, pixels, trainer_of, twin


@pytest.mark.parametrize("backbone", ["mlp", "cnn"])
@pytest.mark.parametrize("name", ["pnn"])
def test_old_tasks_keep_their_logits_to_the_bit(name, backbone):
    trainer = trainer_of(name, backbone=backbone)
    method = trainer.method

    def logits(task):
        with evaluating(method):
            return method.predict(batch_of(method, task), "working", task)

    untrained = [logits(task) for task in range(3)]
    when_learned = [logits(event["task"]) for event in trainer.run() if event and event["event"] == "task"]
    assert [torch.equal(logits(task), when_learned[task]) for task in range(3)] == [True] * 3
    assert not any(map(torch.equal, untrained, when_learned))


def test_a_pnn_column_reads_the_earlier_one_through_its_adapters():
    method = advance(trainer_of("pnn"), task=1)
    before, new = twin(method), batch_of(method, 1)
    old, own = before.working[:2]
    x = pixels(new.examples.images)
    old1 = old.stages[0](x).relu()
    old2 = old.stages[1](old1).relu()
    side1, side2 = (a.squeeze(a.gain * h).relu() for a, h in zip(own.adapters, (old1, old2), strict=True))
    hidden = (own.stages[1](own.stages[0](x).relu()) + own.laterals[0](side1)).relu()
    loss = ce((own.head(hidden) + own.lateral_head(side2))[:, 2:4], new.labels - 2)
    assert_losses(method.observe(new), {"new images": loss})
    assert_moved(method.working[1], own, -0.05 * gradient(loss, own.parameters()))


def test_pnn_gains_start_small_and_only_begun_columns_count():
    method = trainer_of("pnn").method
    gains = torch.cat([weight for name, weight in method.named_parameters() if name.endswith("gain")])
    assert 0 < gains.min() < 0.01 and 0.09 < gains.max() < 0.1
    assert method.parameters_in_use() == 2 * (100 * 100 + 100) + 100 * 6 + 6
