"""What a room's file holds. A student is a seat number: there are no names and no addresses."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from ccl.migration import ROOM_FORMAT

LECTURER = 0  # the seat of whoever leads; phones count from 1


class Scene(BaseModel):
    """What the phones are shown."""

    title: str = ""
    question: str | None = None  # by its name
    playing: bool = False  # its experiment is on its way to the answer, which stays unmarked until then
    contest: bool = False
    runs: list[str] = []  # that the lecturer chose to show


class Question(BaseModel):
    text: str
    options: list[str]
    right: list[str] = []  # the options: several in a tie, and none in a poll. Shown to nobody before `revealed`
    evidence: str = ""
    typed: bool = False  # by the lecturer, on the spot
    guesses: dict[int, int] = {}  # the option, by seat
    closed: bool = False
    revealed: bool = False

    def counts(self) -> list[int]:
        guessed = list(self.guesses.values())
        return [guessed.count(option) for option in range(len(self.options))]


class Choice(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    method: str
    buffer_size: int
    compute: int  # the operations of this many epochs of SGD
    lr_factor: float  # times the method's tuned learning rate


class Entry(BaseModel):
    seat: int
    choice: Choice
    validation: float | None = None
    test: float | None = None  # shown to nobody before the contest is revealed
    failed: str | None = None
    command: str = ""  # that repeats its training

    @property
    def waiting(self) -> bool:
        return self.validation is None and not self.failed


class Contest(BaseModel):
    buffer_budget: int
    compute_budget: int
    entries: list[Entry] = []
    closed: bool = False

    @property
    def stage(self) -> Literal["open", "closed", "revealed"]:
        """A closed contest is revealed once its last entry has trained."""
        if not self.closed:
            return "open"
        return "closed" if any(entry.waiting for entry in self.entries) else "revealed"


class RoomRecord(BaseModel):
    format: int = ROOM_FORMAT
    owner: str
    created: str
    closed: bool = False
    door: tuple[str, int] | None = None  # where phones reach a laptop
    seats: dict[str, int] = {}  # by the digest of a phone's secret
    scene: Scene = Scene()
    questions: dict[str, Question] = {}
    contests: list[Contest] = []

    def takes_input(self, scene: Scene) -> bool:
        """Whether phones that are shown this scene can guess or enter."""
        if scene.question:
            return not self.questions[scene.question].closed
        return scene.contest and any(not contest.closed for contest in self.contests)
