import torch
from torch.testing import assert_close

from tests.methods.bench import data_of, trainer_of
from tests.methods.by_hand import assert_penalised, pixels, vector


def solutions(trainer, read=lambda method: vector(method.working.parameters())):
    return torch.stack([read(trainer.method) for event in trainer.run() if event and event["event"] == "task"])


def test_every_weight_is_pulled_to_the_last_solution():
    trainer = trainer_of("imm-mean", "class", transfer=2)
    assert_penalised(trainer, 2, lambda method, moved: 2 * moved @ moved)


def test_mean_imm_answers_with_the_mean_of_the_solutions_and_of_their_statistics():
    def state(network):
        return vector(tensor for tensor in network.state_dict().values() if tensor.is_floating_point())

    trainer = trainer_of("imm-mean", "class", backbone="cnn")
    each = solutions(trainer, lambda method: state(method.working))
    assert_close(state(trainer.method.get_submodule(trainer.method.predictor)), each.mean(0))


def test_in_task_il_the_heads_are_neither_held_nor_merged():
    trainer = trainer_of("imm-mean", "task")
    each, merged = solutions(trainer), vector(trainer.method.merged.parameters())
    trainer.method.working.head.weight.data += 1
    assert trainer.method.anchor(trainer.method.working) == 0
    assert_close(merged, torch.cat([each.mean(0)[:-606], each[-1, -606:]]))


def test_mode_imm_weighs_each_solution_by_its_fisher_information():
    """In the bias of output k, the Fisher information of one image is p_k (1 − p_k)."""

    def bias_and_fisher(method):
        logits = method.working(pixels(data_of(method, method.clock.task).images)).detach()
        p = logits.softmax(1)
        return torch.stack([method.working.head.bias.detach().clone(), (p * (1 - p)).mean(0)])

    trainer = trainer_of("imm-mode", "domain", fisher_samples=100, lr=0.2)
    biases, fishers = solutions(trainer, bias_and_fisher).unbind(1)
    assert_close(trainer.method.merged.head.bias, (fishers * biases).sum(0) / fishers.sum(0))
    assert not torch.allclose(trainer.method.merged.head.bias, biases.mean(0))
