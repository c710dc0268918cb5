"""What a run's networks go by: where they disagree, and whether shape or colour decides."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ccl.data.dataset import Images, Indices, Split
from ccl.inspection.snapshot import Snapshot
from ccl.randomness import stream
from ccl.vision.shape import LUMA

TESTED_IMAGES = 2400
COLOUR_BLUR = 0.15  # of the image's side: enough to keep a donor's colours and lose its outline


@dataclass(frozen=True)
class Predictions:
    """Test images, and what each network takes them for."""

    images: Images
    labels: Indices
    of: dict[str, Indices]

    def confusion(self, network: str, outputs: int) -> Indices:
        """Row: the true class. Column: the answer."""
        return np.bincount(self.labels * outputs + self.of[network], minlength=outputs**2).reshape(outputs, outputs)

    def gains(self, names: Sequence[str]) -> dict[str, float]:
        """For each class, the second network's accuracy minus the working model's."""
        working, shape = (self.class_accuracy(network, len(names)) for network in ("working", "shape"))
        return {
            name: s - w for name, w, s in zip(names, working, shape, strict=True) if w is not None and s is not None
        }

    def class_accuracy(self, network: str, outputs: int) -> list[float | None]:
        counts = self.confusion(network, outputs)
        return [100 * float(row[label] / row.sum()) if row.any() else None for label, row in enumerate(counts)]


@dataclass(frozen=True)
class ColourTest:
    """Images with one class's shape, given by `answers.labels`, in another class's colours."""

    answers: Predictions
    colour_labels: Indices

    def shares(self, network: str) -> tuple[float, float]:
        """How often the answer is the shape's class, and how often the colour's."""
        given = self.answers.of[network]
        return float(np.mean(given == self.answers.labels)), float(np.mean(given == self.colour_labels))

    def shape_share(self, network: str) -> float | None:
        """Among the answers that follow either cue, the share that follow shape."""
        shape, colour = self.shares(network)
        return shape / (shape + colour) if shape + colour else None


def answers(state: Snapshot, images: int = TESTED_IMAGES) -> Predictions:
    return _answers_to(state, state.test_sets(images))


def _answers_to(state: Snapshot, sets: list[Split]) -> Predictions:
    given = {
        network: np.concatenate([state.probabilities(s.images, task, network).argmax(1) for task, s in enumerate(sets)])
        for network in state.method.networks
    }
    return Predictions(np.concatenate([s.images for s in sets]), np.concatenate([s.labels for s in sets]), given)


def recolour(images: Images, donors: Images) -> Images:
    """Each image's brightness in the blurred colours of its donor."""
    sigma = COLOUR_BLUR * max(images.shape[1:3])
    blurred = np.array([cv2.GaussianBlur(donor.astype(np.float32), (0, 0), sigma) for donor in donors])
    colours = blurred.reshape(donors.shape) + 0.05 * donors.mean(axis=(1, 2), keepdims=True) + 1e-3
    brightness = (images @ LUMA / (colours @ LUMA))[..., None]
    return np.clip(colours * brightness + 0.5, 0, 255).astype(np.uint8)


def colour_test(state: Snapshot, images: int = TESTED_IMAGES) -> ColourTest | None:
    """Shape against colour, among the classes learned so far. None on grey images, or without two such classes."""
    scenario, rng = state.scenario, stream(0, "cue conflict")
    if scenario.train.images.shape[3] == 1:
        return None
    # Donors are training images, since only there can a colour have come to mean a class.
    learned = scenario.tasks[: state.task + 1]
    pools = [
        scenario.training_set(number, rng.permutation(len(task.train_rows))[: max(images // len(learned), 8)])
        for number, task in enumerate(learned)
    ]
    everything = Split(np.concatenate([p.images for p in pools]), np.concatenate([p.labels for p in pools]))
    conflicting, colour_labels = [], []
    for task, test in enumerate(state.test_sets(images)):
        pool = pools[task] if scenario.task_known else everything
        classes = np.unique(pool.labels)
        test = test[np.isin(test.labels, classes) & (len(classes) > 1)]  # each class gives both shapes and colours
        donors = pool[np.array([rng.choice(np.flatnonzero(pool.labels != label)) for label in test.labels], np.int64)]
        conflicting.append(Split(recolour(test.images, donors.images), test.labels))
        colour_labels.append(donors.labels)
    if not any(map(len, conflicting)):
        return None
    return ColourTest(_answers_to(state, conflicting), np.concatenate(colour_labels))
