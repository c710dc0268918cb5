"""The datasets that work offline: a subset of Fashion-MNIST, and others derived from it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Literal

import numpy as np

from ccl.data.bundled.styles import STYLES, restyle, tint
from ccl.data.dataset import Dataset, Split
from ccl.data.source import Source
from ccl.randomness import stream

ARCHIVE = Path(__file__).with_name("fashion.npz")
CLASSES = ("T-shirt", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")
CREDIT = "Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017; MIT licence)"
DERIVED = f"Derived by CCL Lab from {CREDIT}"
SPLITS = ("train", "test", "validation")
DEFAULT_TINT_STRENGTH = 0.95


@cache
def fashion() -> Dataset:
    splits = []
    with np.load(ARCHIVE) as archive:
        for name in SPLITS:
            images = archive[name]
            labels = np.arange(len(CLASSES), dtype=np.int64).repeat(images.shape[1])
            splits.append(Split(images.reshape(-1, 28, 28, 1), labels))
    return Dataset(CLASSES, *splits)  # type: ignore[arg-type]


def _derive(change: Callable[[str, Split], Split]) -> Dataset:
    plain = fashion()
    return replace(plain, **{name: change(name, getattr(plain, name)) for name in SPLITS})  # type: ignore[arg-type]


def fashion_colour(strength: float = DEFAULT_TINT_STRENGTH) -> Dataset:
    """A training image gets its class's tint with probability `strength`; any other gets a random one."""

    def tinted(name: str, split: Split) -> Split:
        rng = stream(0, f"tint {name}")
        gives_class_away = rng.random(len(split)) < (strength if name == "train" else 0)
        tints = np.where(gives_class_away, split.labels, rng.integers(len(CLASSES), size=len(split)))
        return replace(split, images=tint(split.images, tints))

    return _derive(tinted)


def fashion_domains() -> Dataset:
    """Every image is dealt to one of six styles."""

    def styled(name: str, split: Split) -> Split:
        domains = np.arange(len(split), dtype=np.int64) % len(STYLES)
        return Split(restyle(split.images, domains), split.labels, domains)

    return replace(_derive(styled), domains=tuple(STYLES))


def _shifted(shift: Literal["permuted", "rotated"]) -> Dataset:
    return replace(fashion(), shift=shift)


_source = partial(Source, classes=len(CLASSES))
SOURCES = (
    _source("fashion", "Fashion", "Ten kinds of clothing, as 28×28 grey images.", CREDIT, fashion),
    _source(
        "fashion-colour",
        "Fashion, tinted (derived)",
        "A tint gives the class away in training and is random in testing, so only shape carries over.",
        DERIVED,
        fashion_colour,
    ),
    _source(
        "fashion-domains",
        "Fashion, six styles (derived)",
        "The same ten classes in six styles. No image appears in two of them.",
        DERIVED,
        fashion_domains,
        domains=len(STYLES),
    ),
    _source(
        "fashion-permuted",
        "Fashion, permuted (derived)",
        "Each task shuffles the pixels in a fixed way of its own.",
        DERIVED,
        partial(_shifted, "permuted"),
        shift="permuted",
    ),
    _source(
        "fashion-rotated",
        "Fashion, rotated (derived)",
        "Each task turns the images by an angle of its own.",
        DERIVED,
        partial(_shifted, "rotated"),
        shift="rotated",
    ),
)
