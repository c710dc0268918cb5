"""The list of public datasets."""

from dataclasses import replace
from functools import partial
from typing import Literal

from ccl.data.dataset import Dataset
from ccl.data.public import classics, dn4il
from ccl.data.public.download import Download
from ccl.data.source import Source

_MNIST = classics.mnist("mnist", "MNIST", 11_600_000)

DOWNLOADS: dict[str, Download] = {
    "cifar10": classics.cifar("cifar10", "CIFAR10", 170_500_000),
    "cifar100": classics.cifar("cifar100", "CIFAR100", 169_000_000),
    "mnist": _MNIST,
    "mnist-permuted": _MNIST,
    "mnist-rotated": _MNIST,
    "fashion-full": classics.mnist("fashion-full", "FashionMNIST", 30_900_000),
    "dn4il": dn4il.download(),
}

Shift = Literal["permuted", "rotated"] | None


def _load(name: str, shift: Shift) -> Dataset:
    (data,) = DOWNLOADS[name].load_parts()
    return replace(data, shift=shift)


def _source(name: str, title: str, description: str, credit: str, classes: int, shift: Shift = None) -> Source:
    return Source(name, title, description, credit, partial(_load, name, shift), classes, shift=shift)


SOURCES: tuple[Source, ...] = (
    _source("cifar10", "CIFAR-10", "60,000 colour photos of animals and vehicles, 32×32.", "Krizhevsky, 2009", 10),
    _source("cifar100", "CIFAR-100", "60,000 colour photos in 100 classes, 32×32.", "Krizhevsky, 2009", 100),
    _source("mnist", "MNIST", "70,000 handwritten digits, grey, 28×28.", "LeCun et al., 1998", 10),
    _source(
        "mnist-permuted",
        "Permuted MNIST",
        "All ten digits in every task, with the pixels in another fixed order each time.",
        "LeCun et al., 1998",
        10,
        "permuted",
    ),
    _source(
        "mnist-rotated",
        "Rotated MNIST",
        "All ten digits in every task, turned by another fixed angle each time.",
        "LeCun et al., 1998",
        10,
        "rotated",
    ),
    _source(
        "fashion-full",
        "Fashion-MNIST, whole",
        "70,000 pictures of clothing, grey, 28×28.",
        "Xiao et al., 2017",
        10,
    ),
    Source(
        "dn4il",
        "DN4IL",
        "The same 100 classes as photos, clip art, infographics, paintings, sketches and doodles, 64×64.",
        "Gowda et al., 2023, from DomainNet by Peng et al., 2019",
        lambda: dn4il.load(DOWNLOADS["dn4il"]),
        classes=100,
        domains=6,
    ),
)
