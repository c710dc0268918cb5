import base64
import io

import numpy as np
import pytest
import torch
from PIL import Image
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close

from ccl.training.evaluation import evaluating
from tests.methods.bench import advance, batch_of, finish, learner, trainer_of
from tests.methods.by_hand import assert_losses, assert_moved, ce, differences, gradient, twin, vector

PRIOR = Normal(0, 1)


def posterior(vae, flat_images):
    mean, log_variance = vae.encoder(flat_images).chunk(2, 1)
    return Normal(mean, log_variance.exp().sqrt())


def negative_elbo(vae, flat_images, noise):
    q = posterior(vae, flat_images)
    p = vae.decoder(q.mean + q.stddev * noise).sigmoid()
    fit = (flat_images * p.log() + (1 - flat_images) * (1 - p).log()).sum(1)
    return (kl_divergence(q, PRIOR).sum(1) - fit).mean() / flat_images.shape[1]


def noise_of(method, count):
    return torch.from_numpy(method.dice.rng.standard_normal((count, 3), np.float32))


def adam_move(optimiser, slope):
    step = optimiser.steps.item() + 1
    mean = (0.9 * optimiser.moments[0] + 0.1 * slope) / (1 - 0.9**step)
    square = (0.999 * optimiser.moments[1] + 0.001 * slope**2) / (1 - 0.999**step)
    return -optimiser.lr * mean / (square.sqrt() + 1e-8)


@pytest.mark.parametrize(("scenario", "heads"), [("class", [(0, 4)]), ("task", [(0, 2), (2, 4)]), ("domain", [(0, 2)])])
def test_dgr_gives_both_models_a_third_of_new_and_two_thirds_of_generated_images(scenario, heads):
    trainer = trainer_of("dgr", scenario, shape=(10, 10, 3), backbone="cnn")
    at_boundary = twin(advance(trainer, task=2, steps=0)).eval()
    method = advance(trainer, task=2)
    before, new = twin(method), batch_of(method, 2)

    real, made = new.examples.images / 255, at_boundary.generator.decoder(noise_of(before, 5)).sigmoid().detach()
    images = torch.cat([real, made.view_as(real)]).permute(0, 3, 1, 2)
    logits, answers, noise = before.working(images), at_boundary.working(images[5:]), noise_of(before, 10)
    first = 4 if scenario == "task" else 0
    rehearsed = [ce(logits[5:, a:b] if scenario == "task" else logits[5:], answers[:, a:b].argmax(1)) for a, b in heads]
    expected = {
        "new images": ce(logits[:5, first:], new.labels - first) / 3,
        "generated images": 2 / 3 * sum(rehearsed) / len(heads),
    }
    generator = negative_elbo(before.generator, real.flatten(1), noise[:5]) / 3
    generator += 2 / 3 * negative_elbo(before.generator, made, noise[5:])

    assert_losses(method.observe(new), expected | {"generator": generator})
    assert_moved(
        method.working,
        before.working,
        -method.params.lr * gradient(sum(expected.values()), before.working.parameters()),
    )
    slope = gradient(generator, before.generator.parameters())
    assert_moved(method.generator, before.generator, adam_move(before.generator_optimiser, slope))


def test_each_class_trains_its_own_vae_on_its_own_images():
    method = advance(trainer_of("generative-classifier"), task=1)
    before, new = twin(method), batch_of(method, 1)
    images, noise = new.examples.images.flatten(1) / 255, noise_of(before, 5)
    losses = [negative_elbo(before.working[y], images[new.labels == y], noise[new.labels == y]) for y in (2, 3)]
    assert_losses(method.observe(new), {"generators": sum(losses) / 2})
    for label, loss, optimiser in zip((2, 3), losses, before.optimisers, strict=True):
        vae = before.working[label]
        assert optimiser.steps == 1  # the first task's moments are gone
        assert_moved(method.working[label], vae, adam_move(optimiser, gradient(loss, vae.parameters())))
    assert {name[0] for name in differences(method.working.state_dict(), before.working.state_dict())} == {"2", "3"}


def test_a_class_that_is_missing_from_a_batch_learns_nothing_from_it():
    method = learner("generative-classifier")
    untouched = vector(method.working[1].parameters())
    method.observe(batch_of(method, 0, rows=(0, 1, 2)))
    assert torch.equal(vector(method.working[1].parameters()), untouched)


def test_the_class_scores_are_importance_sampled_likelihoods():
    method = advance(trainer_of("generative-classifier"), task=1)
    batch = batch_of(method, 0)
    images, scores = batch.examples.images.flatten(1) / 255, []
    for vae in method.working[:4]:
        q, weights = posterior(vae, images), []
        for z in (q.mean + q.stddev * noise for noise in method.scoring_noise):
            fit = Normal(vae.decoder(z).sigmoid(), 1).log_prob(images).sum(1)
            weights.append((fit + PRIOR.log_prob(z).sum(1) - q.log_prob(z).sum(1)).double().exp())
        scores.append(torch.stack(weights).mean(0).log().float() + 50 * np.log(2 * np.pi))
    with evaluating(method):
        logits = method.predict(batch, "working", None)
    assert_close(logits[:, :4], torch.stack(scores, 1), atol=1e-4, rtol=0)
    assert logits.softmax(1)[:, 4:].sum() == 0


def test_the_generative_classifier_tells_all_tasks_apart_and_imagines_each_class():
    trainer = trainer_of("generative-classifier", shape=(6, 8, 3), epochs=15, lr=0.02)
    assert finish(trainer)[-1]["networks"]["working"]["accuracy"] == [100] * 3
    trainer.clock.task_steps = trainer.clock.task_length
    with evaluating(trainer.method):
        dreams, real = trainer.method.mechanism()["classes"], trainer.scenario.train
    samples = np.stack([Image.open(io.BytesIO(base64.b64decode(dream["picture"]))) for dream in dreams])
    distances = np.square(samples[:, None].astype(float) - real.images).sum((2, 3, 4))
    assert real.labels[distances.argmin(1)].tolist() == [dream["output"] for dream in dreams] == [0, 1, 2, 3, 4, 5]
