"""What a claim is, and how one is declared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ccl.teaching.specs import RecordingSpec

Judgement = tuple[int, str]  # the option that came true, and the numbers that show it
NOTICEABLE = 5  # points of accuracy; less than this is called "about the same"


@dataclass(frozen=True)
class ClaimResult:
    answer: str
    evidence: str
    holds: bool


@dataclass(frozen=True)
class Claim:
    name: str
    question: str
    options: tuple[str, ...]
    expected: str
    because: str
    specs: tuple[RecordingSpec, ...]
    judge: Callable[..., Judgement]

    def check(self, *subjects: object) -> ClaimResult:
        """`subjects` are the runs of the claim's specs or, if it has none, a seed and any settings."""
        option, evidence = self.judge(*subjects)
        return ClaimResult(self.options[option], evidence, self.options[option] == self.expected)


CLAIMS: list[Claim] = []


def claim(
    question: str, options: Sequence[str], expected: int, because: str, on: Sequence[RecordingSpec] = ()
) -> Callable[[Callable[..., Judgement]], Claim]:
    def declare(judge: Callable[..., Judgement]) -> Claim:
        CLAIMS.append(Claim(judge.__name__, question, tuple(options), options[expected], because, tuple(on), judge))
        return CLAIMS[-1]

    return declare


def band(value: float, *edges: float) -> int:
    """The option that a value falls under, where rising `edges` part the options."""
    return sum(value > edge for edge in edges)


def highest(*values: float) -> int:
    return values.index(max(values))
