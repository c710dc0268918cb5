from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from ccl.mechanisms import Report
from ccl.methods.base import CLEAR_TASKS, NEEDS_BOUNDARIES, Learner, Losses
from ccl.methods.paper import Published
from ccl.methods.params import Params, param
from ccl.methods.parts import reports
from ccl.methods.parts.batch import Batch, Examples
from ccl.methods.parts.optimisers import Optimizer
from ccl.methods.setup import Setup
from ccl.networks.autoencoder import VAE
from ccl.randomness import stream

DREAMS = 200


class DGRParams(Params):
    SEARCH = {("generator_lr",): 3}

    generator_lr: float = param(0.003, "Learning rate of the generator, which Adam trains.", gt=0, le=1)
    hidden: int = param(200, "Units in each hidden layer of the generator.", ge=1, le=4096)
    latents: int = param(16, "Latent variables of the generator.", ge=1, le=1024)


class DGR(Learner):
    """Van de Ven's version, with a VAE as the generator.

    Departures: the VAE is dense whatever the backbone, and the classifier is trained by SGD over all outputs,
    as in the other methods. New and generated images share one pass, so that batch norm sees both.
    On a frozen backbone it generates features.
    """

    name = "dgr"
    title = "DGR"
    colour = "#EE3377"
    family = "replay"
    summary = "Deep generative replay: stores no images, and rehearses on ones that a generator makes up."
    citation = "Shin et al., 2017"
    equations = (
        r"L = \tfrac{1}{t} \text{CE}(f(c)) + (1 - \tfrac{1}{t})\, \text{CE}(f(\tilde x), \tilde y)",
        r"\tilde x \sim G_\text{old}, \quad \tilde y = \arg\max f_\text{old}(\tilde x)",
    )
    paper = (
        Published(
            {"lr": 0.03, "generator_lr": 0.001, "hidden": 400, "latents": 100},
            stand_in="DGR has no published setting for SGD. DER's learning rate stands in, with van de Ven's Split-"
            "MNIST generator.",
        ),
    )
    capturable = True
    compass = {"multiple_models": 2, "generative": 2}
    scenarios = CLEAR_TASKS
    limitation = NEEDS_BOUNDARIES
    parameters_type = DGRParams

    def __init__(self, params: DGRParams, setup: Setup) -> None:
        super().__init__(params, setup)
        make = partial(VAE, setup.input_shape, params.hidden, params.latents)
        self.generator = setup.build(make, "generator")
        self.generator_optimiser = Optimizer(self.generator.parameters(), params.generator_lr, rule="adam")
        self.old_generator = setup.build(make, "generator").requires_grad_(False)
        self.teacher = setup.network().requires_grad_(False)

    def begin_task(self, data: Examples) -> None:
        self.teacher.load_state_dict(self.working.state_dict())
        self.old_generator.load_state_dict(self.generator.state_dict())

    def observe(self, batch: Batch) -> Losses:
        t, new, inputs = self.clock.task + 1, len(batch), batch.inputs
        if t > 1:
            inputs = torch.cat([inputs, self.old_generator.generate(self.noise(new))])
        logits, misfit = self.working(inputs), self.generator.loss(inputs, self.noise(len(inputs)))
        losses = {"new images": self.cross_entropy(logits[:new], batch) / t}
        generator_loss = misfit[:new].mean() / t
        if t > 1:
            losses["generated images"] = (1 - 1 / t) * self.rehearsal(logits[new:], inputs[new:])
            generator_loss = generator_loss + (1 - 1 / t) * misfit[new:].mean()
        self.generator_optimiser.minimise(generator_loss)
        return self.descend(losses) | {"generator": generator_loss.detach()}

    def rehearsal(self, logits: Tensor, generated: Tensor) -> Tensor:
        """Cross-entropy against the old classifier's choice; in Task-IL, the mean over the old heads."""
        answers = self.teacher.eval()(generated)
        if self.setup.scenario != "task":
            return F.cross_entropy(logits, (answers + self.seen_mask(self.clock.task)).argmax(1))
        logits, answers = ((z[:, None] + self.task_masks[: self.clock.task]).flatten(0, 1) for z in (logits, answers))
        return F.cross_entropy(logits, answers.argmax(1))

    def noise(self, count: int) -> Tensor:
        return self.dice.roll(lambda rng: self.generator.draw_noise(rng, count))

    def mechanism(self) -> Report | None:
        """The generator cannot be asked for a class, so its images are filed under the classifier's answers."""
        if self.setup.reads_features or not self.clock.task_is_over:
            return None
        noise = torch.from_numpy(self.generator.draw_noise(stream(0, "dreams"), DREAMS)).to(self.setup.device)
        images, seen = self.generator.generate(noise), self.seen_mask(self.clock.task + 1)
        return reports.dreams(images, (self.working(images) + seen).argmax(1), (seen == 0).nonzero()[:, 0].tolist())
