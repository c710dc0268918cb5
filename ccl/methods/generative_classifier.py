from functools import partial

import torch
from torch import Tensor, nn

from ccl.mechanisms import Report
from ccl.methods.base import MASKED, Losses, Method
from ccl.methods.paper import Published
from ccl.methods.params import Params, Rule, param, recipe
from ccl.methods.parts import reports
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.setup import Setup
from ccl.networks.autoencoder import VAE
from ccl.randomness import stream


class GenerativeClassifierParams(Params):
    lr: float = param(0.003, "Learning rate.", "η", gt=0, le=1)
    optimiser: Rule = recipe("adam", "The update rule.")
    hidden: int = param(85, "Units in each hidden layer of a class's VAE.", ge=1, le=4096)
    latents: int = param(5, "Latent variables of a class's VAE.", ge=1, le=1024)
    samples: int = param(3, "Latent samples from which an image's likelihood is estimated.", "S", ge=1, le=200)


class GenerativeClassifier(Method):
    """As in its authors' code, the VAEs are trained with Bernoulli pixels and scored with Gaussian ones.

    Departures: the VAEs are dense. They model pixels, or a frozen backbone's features. The classes of a task learn
    side by side, each from its own images in the shared batch. All images are scored with the same latent noise,
    so a prediction does not depend on when it is asked for.
    """

    name = "generative-classifier"
    title = "Generative Classifier"
    colour = "#997700"
    family = "structure"
    summary = "One small generative model for each class; an image goes to the class that finds it most likely."
    citation = "van de Ven et al., 2021"
    equations = (
        r"L_k = -\mathrm{ELBO}_k(x), \text{ on the images of class } k",
        r"\hat y = \arg\max_k \sum_{s=1}^S \frac{p_k(x|z_s)\, p(z_s)}{q_k(z_s|x)}",
    )
    paper = (
        Published(
            {"lr": 0.001, "hidden": 85, "latents": 5, "samples": 50},
            stand_in="The Generative Classifier's Split-MNIST models stand in, trained for this benchmark's epochs.",
        ),
        Published(
            {},
            on="seq-mnist",
            stand_in="The models are the published ones, but train for this benchmark's one epoch, not 1,000 steps a "
            "class.",
        ),
    )
    capturable = True
    compass = {"multiple_models": 2, "generative": 1}
    scenarios = ("class",)
    limitation = "it learns each class once, in a model of its own, and uses no task identity"
    transfers = ("linear",)
    transfer_limitation = "it models fixed features, and has no loss that could train the backbone"
    own_protocol = {"network": "a dense VAE for each class"}
    parameters_type = GenerativeClassifierParams
    scoring_noise: Tensor
    not_data = ("scoring_noise",)

    def __init__(self, params: GenerativeClassifierParams, setup: Setup) -> None:
        super().__init__(params, setup)
        make = partial(VAE, setup.input_shape, params.hidden, params.latents)
        self.models = [setup.build(make, "generator", label) for label in range(setup.outputs)]
        # Only the current task's models learn, so their optimisers are handed on to the next task's.
        self.optimisers = [self.optimiser_for(self.models[0].parameters()) for _ in max(setup.task_outputs, key=len)]
        self.working, self.optimiser = nn.ModuleList(self.models), nn.ModuleList(self.optimisers)
        noise = self.models[0].draw_noise(stream(setup.seed, "scoring"), params.samples)
        self.register_buffer("scoring_noise", torch.from_numpy(noise).to(setup.device))

    def begin_task(self, data: Examples) -> None:
        for optimiser in self.optimisers:
            optimiser.reset()

    def observe(self, batch: Batch) -> Losses:
        count, losses = len(batch), []
        noise = self.dice.roll(lambda rng: self.models[0].draw_noise(rng, count))
        for label, optimiser in zip(self.setup.task_outputs[self.clock.task], self.optimisers, strict=False):
            model, own = self.models[label], batch.labels == label
            loss = (model.loss(batch.inputs, noise) * own).sum() / own.sum().clamp(min=1)
            optimiser.weights = list(model.parameters())
            optimiser.minimise(loss)
            losses.append(loss.detach())
        return {"generators": torch.stack(losses).mean()}

    def predict(self, batch: Batch, network: str, task: int | None) -> Tensor:
        inputs = self.setup.architecture.entry(batch.inputs)
        logits = inputs.new_full((batch.labels.shape[0], self.setup.outputs), MASKED)
        for label in self.classes_begun():
            logits[:, label] = self.models[label].log_likelihood(inputs, self.scoring_noise)
        return logits

    def classes_begun(self) -> list[int]:
        return [label for labels in self.setup.task_outputs[: self.clock.task + 1] for label in labels]

    def not_begun(self) -> list[nn.Module]:
        begun = set(self.classes_begun())
        return [model for label, model in enumerate(self.models) if label not in begun]

    def mechanism(self) -> Report | None:
        if self.setup.reads_features or not self.clock.task_is_over:
            return None
        labels = self.classes_begun()
        images = torch.cat([self.models[label].generate(self.scoring_noise[:1]) for label in labels])
        return reports.dreams(images, torch.tensor(labels), labels)
