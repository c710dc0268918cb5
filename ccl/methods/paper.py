"""How a method declares its published settings, which the `paper` preset uses."""

from dataclasses import dataclass
from typing import Any

SHIFTED_MNIST = ("permuted-mnist", "rotated-mnist")
MNIST = ("seq-mnist", *SHIFTED_MNIST)
ILLEGIBLE = "The CCL preprint's values are illegible; those of Sarfraz et al. (2023) stand in."


@dataclass(frozen=True)
class Published:
    """Values, and the cases that they hold for. Every entry that fits a run applies, and later ones win.

    An entry without `on` is for Seq-CIFAR10, and stands in wherever no later one fits. One on `MNIST` is for
    Seq-MNIST, and stands in on the other two in the same way.
    """

    values: dict[str, Any]
    on: str | tuple[str, ...] = ()  # seq-cifar100, gcil, dn4il, seq-mnist, permuted-mnist or rotated-mnist
    buffer: int | None = None  # 200 or 500, whichever is nearer to the run's
    scenario: str | None = None
    stand_in: str = ""  # which of the values are not published for this case, and what is used for them

    def fits(self, benchmark: str, buffer: int, scenario: str) -> bool:
        benchmarks = (self.on,) if isinstance(self.on, str) else self.on or (benchmark,)
        return benchmark in benchmarks and self.buffer in (None, buffer) and self.scenario in (None, scenario)
