"""Did the features forget, or only the head? A linear probe and CKA for each layer."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ccl.data.dataset import Split
from ccl.errors import UserError
from ccl.inspection.snapshot import Snapshot
from ccl.methods.parts.batch import Examples
from ccl.networks import taps
from ccl.training.evaluation import chunk_size, evaluating, logits_of, spread_rows

TRAINING_IMAGES, TEST_IMAGES = 1000, 400
GRID = 2  # a layer's maps are averaged down to this many places a side
RIDGES = 10.0 ** torch.arange(-4, 3, dtype=torch.float64)  # as multiples of a row's mean squared length


@dataclass(frozen=True)
class Layer:
    """One layer, on the test images of an old task."""

    name: str
    probe_then: float  # accuracy (%) of a probe on the layer as it was just after that task
    probe_now: float
    similarity: float  # linear CKA between then and now


@dataclass(frozen=True)
class Diagnosis:
    layers: list[Layer]
    own_accuracy: float  # of the network as it is now, on the same images
    images: int

    def reading(self) -> str:
        """A loss counts if it is above the noise of so few images: two standard errors, at their largest."""
        last, noise = self.layers[-1], 100 / self.images**0.5
        in_features, in_head = last.probe_then - last.probe_now, last.probe_now - self.own_accuracy
        if in_features > noise and in_head > noise:
            return f"Both forgot: the features {in_features:.0f} points, and the head {in_head:.0f} more."
        if in_features > noise or in_head > noise:
            return "So the features forgot." if in_features > noise else "So it is the head that forgot."
        return "Neither the features nor the head forgot enough to tell from noise."


def activations(state: Snapshot, sets: dict[int, Split], network: str, from_pixels: bool = False) -> dict[str, Tensor]:
    """Each layer's output, with a row for each image of each task's set. A vote's are its voters' side by side.

    A frozen backbone's own layers are passed over, unless `from_pixels` is set.
    """
    found, chunk = defaultdict(list), chunk_size(state.method.setup, from_pixels=True)
    for task, split in sets.items():
        for start in range(0, len(split), chunk):
            examples = state.examples(split[np.arange(len(split))[start : start + chunk]], task, network, from_pixels)
            voters = [_outputs(state, voter, examples, task) for voter in state.method.voters(network)]
            for name in voters[0]:
                found[name].append(torch.cat([outputs[name] for outputs in voters], 1))
    return {name: torch.cat(parts) for name, parts in found.items()}


def _outputs(state: Snapshot, network: str, examples: Examples, task: int) -> dict[str, Tensor]:
    with evaluating(state.method), taps.tapped() as layers:
        logits_of(state.method, network, examples, task)
    maps = {name: tap.arrange(tap.output).float() for name, tap in layers.items()}
    return {name: (F.adaptive_avg_pool2d(m, GRID) if m.ndim == 4 else m).flatten(1).cpu() for name, m in maps.items()}


def diagnose(
    then: Snapshot, now: Snapshot, network: str, share: float = 1, from_pixels: bool = False
) -> Diagnosis | None:
    """How the layers serve `then`'s last task, at both times. None if the network shows no layers.

    Both probes learn all the tasks that `now` has seen, from training images, so they solve the same problem.
    `share` cuts the number of images.
    """
    scenario, old = now.scenario, then.task
    tasks = [old] if scenario.task_known else range(now.task + 1)
    each = max(round(share * TRAINING_IMAGES / len(tasks)), 2)
    training = {t: scenario.training_set(t, spread_rows(len(scenario.tasks[t].train_rows), each)) for t in tasks}
    test = scenario.test_set(old, spread_rows(len(scenario.tasks[old].test_rows), round(share * TEST_IMAGES)))
    if not all(map(len, training.values())):
        raise UserError("Probes learn from the training images of every task, and this run has only its newest.")
    if not len(test):
        return None
    known = torch.from_numpy(np.concatenate([split.labels for split in training.values()]))

    def probed(state: Snapshot) -> tuple[dict[str, Tensor], dict[str, float]]:
        fitted, tested = (activations(state, sets, network, from_pixels) for sets in (training, {old: test}))
        return tested, {name: _accuracy(probe(fitted[name], known, tested[name]).numpy(), test) for name in tested}

    before, probes_before = probed(then)
    unchanged = then is now or now.features_are_fixed
    after, probes_after = (before, probes_before) if unchanged else probed(now)
    layers = [Layer(n, probes_before[n], probes_after[n], cka(before[n], after[n])) for n in after if n in before]
    own = _accuracy(now.probabilities(test.images, old, network).argmax(1), test)
    return Diagnosis(layers, own, len(test)) if layers else None


def probe(features: Tensor, labels: Tensor, queries: Tensor) -> Tensor:
    """The answers of a ridge classifier. Its ridge is the one with the least leave-one-out error."""
    centre = features.double().mean(0)
    features, queries = features - centre, queries - centre
    classes, targets = labels.unique(return_inverse=True)
    wanted = F.one_hot(targets).double()
    priors = wanted.mean(0)
    strengths, directions = torch.linalg.eigh(features @ features.T)
    projected = directions.T @ (wanted - priors)

    def fit(ridge: Tensor) -> tuple[float, Tensor]:
        inverse = 1 / (strengths + ridge * strengths.mean() + 1e-12)
        weights = directions @ (inverse[:, None] * projected)
        # The centre was fitted too. Its share of each image's leverage is taken out, or the least ridge always wins.
        diagonal = directions.square() @ inverse - 1 / (len(labels) * (ridge * strengths.mean() + 1e-12))
        return float((weights / diagonal[:, None]).square().sum().nan_to_num(torch.inf)), weights

    _, weights = min(map(fit, RIDGES), key=lambda fitted: fitted[0])
    return classes[(queries @ (features.T @ weights) + priors).argmax(1)]


def cka(first: Tensor, second: Tensor) -> float:
    """Linear centred kernel alignment (Kornblith et al., 2019): 1 if the two differ only by rotation and scale."""
    centred = [rows.double() - rows.double().mean(0) for rows in (first, second)]
    one, other = ((rows @ rows.T).flatten() for rows in centred)
    return float(F.cosine_similarity(one, other, dim=0, eps=1e-30))


def _accuracy(answers: np.typing.NDArray[np.int64], test: Split) -> float:
    return 100 * float(np.mean(answers == test.labels))
