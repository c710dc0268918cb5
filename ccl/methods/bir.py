import copy
import math
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ccl.mechanisms import Report
from ccl.methods.base import CLEAR_TASKS, NEEDS_BOUNDARIES, Learner, Losses
from ccl.methods.paper import MNIST, Published
from ccl.methods.params import Params, Rule, param, recipe
from ccl.methods.parts import reports
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.conditional_decoder import ConditionalDecoder
from ccl.methods.parts.optimisers import Optimizer
from ccl.methods.setup import Setup
from ccl.networks.backbones import mlp
from ccl.networks.network import Network
from ccl.randomness import stream


class BIRParams(Params):
    SEARCH = {("gated",): 2}

    lr: float = param(0.002, "Learning rate.", "η", gt=0, le=10)
    optimiser: Rule = recipe("adam", "The update rule. SGD hardly trains the generator.")
    hidden: int = param(200, "Units in each hidden layer of the decoder.", ge=1, le=4096)
    latents: int = param(16, "Latent variables.", ge=1, le=1024)
    gated: float = param(0.1, "Share of the decoder's hidden units that each class switches off.", "X", ge=0, lt=1)
    temperature: float = param(2.0, "Softens both networks' answers before they are compared.", "T", gt=0, le=100)
    internal: bool = param(True, "With convolutions, replay their features. Off, it replays images and can show them.")


class BIR(Learner):
    """All five of the paper's changes to DGR. With the MLP there are no convolutions, so it replays images.

    Departures: convolutions that are not pretrained learn in the first task, and are then frozen. A replayed sample
    keeps the mode and gates that it was drawn from, where the authors mix them by the old network's answer, and so
    the KL divergence is exact. In Domain-IL each class of each task has a mode and gates of its own.
    """

    name = "bir"
    title = "BI-R"
    colour = "#C2185B"
    family = "replay"
    summary = "Brain-inspired replay: one network classifies and generates, and can dream of any class that it chooses."
    citation = "van de Ven et al., 2020"
    equations = (
        r"L = \tfrac{1}{t} \big(\text{CE}(f(c)) + V(c)\big)"
        r" + (1 - \tfrac{1}{t}) \big(T^2\, \text{CE}(f(\tilde h) / T,\ \tilde q) + V(\tilde h)\big)",
        r"V = \big(\text{reconstruction} + \text{KL}(q(z|h) \,\Vert\, \mathcal N(\mu_y, \sigma_y))\big) / \dim h",
        r"\tilde h \sim D_\text{old}(\,\cdot \mid y), \quad \tilde q = \mathrm{softmax}(f_\text{old}(\tilde h) / T)",
    )
    compass = {"generative": 1}
    paper = (
        Published(
            {"lr": 0.0001, "hidden": 2000, "latents": 100, "gated": 0.7},
            stand_in="Van de Ven's setting for CIFAR-100 stands in, but with convolutions from the first task.",
        ),
        Published({"lr": 0.001, "hidden": 400, "gated": 0.1}, on=MNIST),
    )
    capturable = True
    scenarios = CLEAR_TASKS
    limitation = NEEDS_BOUNDARIES
    parameters_type = BIRParams
    params: BIRParams
    mode_of: Tensor  # by task and output
    task_of: Tensor  # by mode
    not_data = ("modes", "mode_of", "task_of", "decoder", "old_decoder")

    def __init__(self, params: BIRParams, setup: Setup) -> None:
        super().__init__(params, setup)
        self.internal = bool(setup.transfer) or (params.internal and setup.architecture.convolutional)
        size = setup.architecture.features if self.internal else math.prod(setup.image_shape)
        if self.internal:
            self.dense = setup.build(partial(Network, mlp((size,)), setup.outputs), "dense layers")

        self.modes = [(task, output) for task, outputs in enumerate(setup.task_outputs) for output in outputs]
        tasks, outputs = torch.tensor(self.modes).T
        mode_of = torch.zeros(self.task_masks.shape, dtype=torch.int64)
        mode_of[tasks, outputs] = torch.arange(len(self.modes))
        self.register_buffer("mode_of", mode_of.to(setup.device), persistent=False)
        self.register_buffer("task_of", tasks.to(setup.device), persistent=False)

        rng = stream(setup.seed, "modes")
        means = torch.from_numpy(rng.standard_normal((len(self.modes), params.latents), np.float32))
        gates = torch.from_numpy(rng.random((len(self.modes), 2, params.hidden)) >= params.gated).float()
        make = partial(ConditionalDecoder, self.encoder.head.in_features, means, gates, size)
        self.decoder = setup.build(make, "generator")
        self.old_encoder = copy.deepcopy(self.encoder).requires_grad_(False)
        self.old_decoder = copy.deepcopy(self.decoder).requires_grad_(False)

    @property
    def encoder(self) -> Network:
        """The layers that replay passes through."""
        return self.dense if self.internal else self.working

    def make_optimiser(self) -> Optimizer:
        self.sense_optimiser = self.optimiser_for(self.working.stages.parameters() if self.internal else ())
        return self.optimiser_for([*self.encoder.parameters(), *self.decoder.parameters()])

    def begin_task(self, data: Examples) -> None:
        self.old_encoder.load_state_dict(self.encoder.state_dict())
        self.old_decoder.load_state_dict(self.decoder.state_dict())

    def sensed(self, batch: Batch) -> Tensor:
        return self.working.features(batch.inputs) if self.internal else batch.inputs

    def observe(self, batch: Batch) -> Losses:
        t, new = self.clock.task + 1, len(batch)
        senses_learn = self.internal and t == 1 and bool(self.sense_optimiser.weights)
        self.working.train(senses_learn or not self.internal)
        with torch.set_grad_enabled(senses_learn):
            inputs, modes = self.sensed(batch), self.mode_of[t - 1][batch.labels]
        if t > 1:
            old = sum(task < t - 1 for task, _ in self.modes)
            drawn = self.dice.roll(lambda rng: rng.integers(old, size=new))
            inputs = torch.cat([inputs, self.as_inputs(self.old_decoder.sample(drawn, self.noise(new)))])
            modes = torch.cat([modes, drawn])
        features = self.encoder.features(inputs)
        logits, misfit = self.encoder.head(features), self.misfit(inputs.detach(), features, modes)

        losses = {"new images": self.cross_entropy(logits[:new], batch) / t, "generator": misfit[:new].mean() / t}
        if t > 1:
            losses["generated images"] = (1 - 1 / t) * self.distillation(logits[new:], inputs[new:], modes[new:])
            losses["generator"] = losses["generator"] + (1 - 1 / t) * misfit[new:].mean()
        if senses_learn:  # from the labels alone: features that were easy to reconstruct would be all zero
            self.sense_optimiser.step(self.sense_optimiser.gradients(losses["new images"], retain_graph=True))
        return self.descend(losses)

    def misfit(self, inputs: Tensor, features: Tensor, modes: Tensor) -> Tensor:
        """Each row's negative evidence bound, per pixel or feature."""
        decoded, divergence = self.decoder(features, modes, self.noise(len(modes)))
        if self.internal:
            errors = (decoded - inputs).square()
        else:
            errors = F.binary_cross_entropy_with_logits(decoded, inputs.movedim(1, -1).flatten(1), reduction="none")
        return errors.mean(1) + divergence / errors.shape[1]

    def distillation(self, logits: Tensor, generated: Tensor, modes: Tensor) -> Tensor:
        temperature, old_logits = self.params.temperature, self.old_encoder.eval()(generated)
        mask = self.seen_mask(self.clock.task)
        if self.setup.scenario == "task":
            mask = self.task_masks[self.task_of[modes]]
            logits = logits + mask
        return temperature**2 * F.cross_entropy(logits / temperature, ((old_logits + mask) / temperature).softmax(1))

    def as_inputs(self, decoded: Tensor) -> Tensor:
        if self.internal:
            return decoded
        return decoded.sigmoid().unflatten(1, self.setup.image_shape).movedim(-1, 1)

    def noise(self, count: int) -> Tensor:
        return self.dice.roll(lambda rng: rng.standard_normal((count, self.params.latents), np.float32))

    def predict(self, batch: Batch, network: str, task: int | None) -> Tensor:
        return self.encoder(self.sensed(batch))

    def mechanism(self) -> Report | None:
        if self.internal or not self.clock.task_is_over:
            return None
        known = [output for task, output in self.modes if task <= self.clock.task]
        modes = torch.arange(len(known), device=self.setup.device)
        noise = stream(0, "dreams").standard_normal((len(modes), self.params.latents), np.float32)
        images = self.as_inputs(self.decoder.sample(modes, torch.from_numpy(noise).to(modes.device)))
        return reports.dreams(images, torch.tensor(known), sorted(set(known)))
