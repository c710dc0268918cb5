import numpy as np
import torch
from torch.distributions import Normal, kl_divergence

from tests.methods.bench import advance, batch_of, finish, trainer_of
from tests.methods.by_hand import assert_losses, ce, differences, pixels, twin


def test_bir_learns_from_new_images_and_from_dreams_of_chosen_old_classes():
    method = advance(trainer_of("bir", "class", gated=0.5), task=2)
    before, new, rng = twin(method), batch_of(method, 2), np.random.default_rng(5)
    classes = torch.from_numpy(rng.integers(4, size=5))
    dream_noise, noise = (torch.from_numpy(rng.standard_normal((count, 3), np.float32)) for count in (5, 10))

    def decode(decoder, z, labels):
        first = decoder.layers[0](z).relu() * decoder.gates[labels, 0]
        return decoder.output(decoder.layers[1](first).relu() * decoder.gates[labels, 1]).sigmoid()

    def prior(decoder, labels):
        return Normal(decoder.means[labels], (decoder.log_variances[labels] / 2).exp())

    old = prior(before.old_decoder, classes)
    dreams = decode(before.old_decoder, old.mean + old.stddev * dream_noise, classes)
    x, labels = torch.cat([pixels(new.examples.images).flatten(1), dreams]), torch.cat([new.labels, classes])
    mean, log_variance = before.decoder.to_latent(before.working.features(x)).chunk(2, 1)
    posterior = Normal(mean, (log_variance / 2).exp())
    p = decode(before.decoder, mean + posterior.stddev * noise, labels)
    error = -(x * p.log() + (1 - x) * (1 - p).log()).sum(1)
    misfit = (error + kl_divergence(posterior, prior(before.decoder, labels)).sum(1)) / 100
    logits, targets = before.working(x), (before.old_encoder(dreams)[:, :4] / 2).softmax(1)
    expected = {
        "new images": ce(logits[:5], new.labels) / 3,
        "generator": misfit[:5].mean() / 3 + 2 / 3 * misfit[5:].mean(),
        "generated images": -2 / 3 * 4 * (targets * (logits[5:] / 2).log_softmax(1)[:, :4]).sum(1).mean(),
    }
    method.dice.rng = np.random.default_rng(5)
    assert_losses(method.observe(new), expected)


def test_internal_replay_freezes_the_convolutions_after_the_first_task():
    trainer = trainer_of("bir", "class", backbone="cnn")
    untrained, learned = twin(trainer.method), twin(advance(trainer, task=1, steps=0))
    finish(trainer)
    first, second, last = (method.working.state_dict() for method in (untrained, learned, trainer.method))
    assert "stages.0.0.weight" in differences(first, second) and not differences(second, last)
    assert trainer.method.decoder.output.out_features == 64 * 2 * 2
