"""All that a user does on the Teach page. Each round is an upload, and an ordinary run for each learner."""

import io
import math
import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
from filelock import FileLock

from ccl.data import catalog
from ccl.data.dataset import Images
from ccl.errors import UserError
from ccl.hosting.teach import record as stored
from ccl.hosting.teach.record import Learners, Record, Round, Take, Thing
from ccl.hosting.workspace import Workspace
from ccl.methods import METHODS
from ccl.networks.catalog import SMALL, is_pretrained
from ccl.networks.weights import Weights
from ccl.paths import write_whole
from ccl.settings.config import RunConfig
from ccl.store.run import ACTIVE, Run
from ccl.teaching import doodles

IMAGE_SIZE, BATCH_SIZE, STEPS = 32, 16, 120  # later rounds take as many steps as the first
EXAMPLE_FRAMES = 30


class Tutor:
    def __init__(self, user: Workspace) -> None:
        self.user, self.owner = user, user.owner

    def record(self) -> Record:
        return stored.load(self.owner)

    def methods(self) -> list[str]:
        return [name for name, method in METHODS.items() if method.can_grow]

    def backbones(self) -> list[str]:
        """Those that learn in seconds, and need no download."""
        offered = self.user.backbones()
        return [name for name in offered if name in SMALL or (is_pretrained(name) and Weights(name).is_ready())]

    def runs(self, one: Round) -> list[Run]:
        """None, unless each learner still has its run."""
        try:
            return list(map(self.user.open, one.runs))
        except UserError:
            return []

    def learned(self, record: Record) -> int:
        """The last round, from 1, that both learners have finished."""
        for number in range(len(record.rounds), 0, -1):
            if {run.status for run in self.runs(record.rounds[number - 1])} == {"finished"}:
                return number
        return 0

    def training(self, record: Record) -> list[Run]:
        """The runs of the round that is being learned, if one is."""
        started = next((one for one in reversed(record.rounds) if one.runs), None)
        runs = self.runs(started) if started else []
        return runs if any(run.status in ACTIVE for run in runs) else []

    def frames(self, one: Round, thing: int, split: str) -> Images:
        """Of a thing that has been learned."""
        if one.dataset not in self.user.datasets():
            raise UserError(f"The pictures of {', '.join(one.names)} have been deleted. Undo that round.")
        with np.load(catalog.location(one.dataset)) as arrays:
            frames: Images = arrays[f"x_{split}"][arrays[f"y_{split}"] == thing]
        return frames

    def add_thing(self) -> None:
        with self._changing() as record:
            if len(record.things) >= stored.MOST_THINGS:
                raise UserError(f"A round has at most {stored.MOST_THINGS} things. Learn these first.")
            record.add_thing()

    def rename(self, thing: int, name: str) -> None:
        plain = "".join(" " if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in name)
        if len(name := unicodedata.normalize("NFC", " ".join(plain.split()))) > stored.NAME_LENGTH:
            raise UserError(f"A name has at most {stored.NAME_LENGTH} letters.")
        with self._changing() as record:
            _find(record, thing).name = name

    def remove_thing(self, thing: int) -> None:
        with self._changing() as record:
            record.things = [one for one in record.things if one.id != thing]

    def collect(self, thing: int, frames: Images) -> None:
        with self._changing() as record:
            if (found := _find(record, thing)).frames + len(frames) > stored.MOST_FRAMES:
                raise UserError(f"A thing has at most {stored.MOST_FRAMES} pictures in a round. Delete some first.")
            found.takes.append(self._keep(frames))

    def remove_frame(self, take: str, frame: int) -> None:
        """The take gets a new id, so that a second request for the same frame deletes nothing."""
        with self._changing() as record:
            for thing in record.things:
                for place, one in enumerate(thing.takes):
                    if one.id == take and frame in range(one.frames):
                        rest = np.delete(self._read(one), frame, axis=0)
                        thing.takes[place : place + 1] = [self._keep(rest, checked=False)] if len(rest) else []

    def load_example(self) -> None:
        with self._changing() as record:
            if record.rounds or any(thing.takes for thing in record.things):
                raise UserError("The example needs an empty page. Press Start over first.")
            record.is_example, record.things = True, []
            self._offer_things(record)

    def choose(self, learners: Learners) -> None:
        """New learners begin again at round one. The runs of the old ones stay."""
        if len(set(learners.methods) & set(self.methods())) < 2:
            raise UserError("Choose two different methods that can learn new things.")
        if learners.backbone not in self.backbones():
            raise UserError(f"Choose one of these networks: {', '.join(self.backbones())}.")
        for method in learners.methods:  # it says why a method cannot use the backbone
            RunConfig(method=method, backbone=learners.backbone, frozen=is_pretrained(learners.backbone) or None)
        with self._changing() as record:
            if learners != record.learners:
                self._require_stopped(record)
                record.learners = learners
                for one in record.rounds:
                    one.runs = []

    def learn(self) -> None:
        """Start the first round that is not learned, or else make one of the collected things."""
        with self._changing() as record:
            if self.training(record):
                return
            if (number := self.learned(record)) < len(record.rounds):
                self._start(record, number)
                return
            record.rounds.append(self._new_round(record))
            try:
                self._start(record, number)
            except Exception:
                self.user.remove_upload(record.rounds[-1].dataset)
                raise
            record.things = []
            self._offer_things(record)

    def stop(self) -> None:
        for run in self.training(self.record()):
            self.user.stop_run(run)

    def undo(self) -> None:
        """Delete the last round's runs. Its things can then be changed, and learned again."""
        with self._changing() as record:
            self._require_stopped(record)
            if not record.rounds:
                return
            last, later = record.rounds.pop(), [thing for thing in record.things if thing.takes or thing.name]
            record.things = []
            for place, name in enumerate(last.names):
                thing = record.add_thing(name)
                with suppress(UserError):  # its pictures are gone
                    parts = [self.frames(last, place, split) for split in ("train", "test")]
                    thing.takes = [self._keep(part, checked=False) for part in parts]
            record.things += later
            self._delete(last)

    def start_over(self, keep_runs: bool) -> None:
        """Runs that are kept keep their uploads too."""
        with self._locked():
            record = Record()
            with suppress(UserError):  # a damaged record is replaced
                record = self.record()
            self._require_stopped(record)
            for one in [] if keep_runs else record.rounds:
                self._delete(one)
            stored.save(self.owner, Record(learners=record.learners))

    def _new_round(self, record: Record) -> Round:
        if len(record.rounds) >= stored.MOST_ROUNDS:
            raise UserError(f"This page holds {stored.MOST_ROUNDS} rounds. Start over, or go on with `ccl learn`.")
        things = _by_name(record)
        parts: dict[str, list[Images]] = {"train": [], "test": []}
        for alike in things.values():
            cut = [np.split(np.concatenate(list(map(self._read, one.takes))), [-one.tested]) for one in alike]
            for split, frames in zip(parts, zip(*cut, strict=True), strict=True):
                parts[split].append(np.concatenate(frames))
        arrays = {f"x_{split}": np.concatenate(frames) for split, frames in parts.items()}
        for split, frames in parts.items():
            arrays[f"y_{split}"] = np.repeat(range(len(things)), list(map(len, frames)))
        np.savez(content := io.BytesIO(), allow_pickle=False, classes=list(things), **arrays)
        # The same pictures may be in a round that was kept, whose runs are not this round's to delete.
        name = f"teach-{len(record.rounds) + 1}-{secrets.token_hex(3)}.npz"
        return Round(dataset=self.user.upload(name, content.getbuffer()), names=list(things))

    def _start(self, record: Record, number: int) -> None:
        one, learners = record.rounds[number], record.learners
        images = sum(len(self.frames(one, place, "train")) for place in range(len(one.names)))
        if runs := self.runs(one):
            self.user.resume(runs)
        elif number:
            runs = self.user.learn(self.runs(record.rounds[number - 1]), one.dataset)
        else:
            configs = [first_round(learners, method, one.dataset, images) for method in learners.methods]
            runs = [run for run, _ in self.user.start(configs)]
        one.runs = [run.id for run in runs]
        for later in record.rounds[number + 1 :]:  # their runs have been deleted
            later.runs = []

    def _offer_things(self, record: Record) -> None:
        """The next two of the example, or else two empty ones."""
        known = {name for one in record.rounds for name in one.names}
        names = [name for name in doodles.STROKES if record.is_example and name not in known]
        for name in names[:2] or ["", ""]:
            thing = record.add_thing(name)
            if name:  # a round that has just begun must be recorded, so after one they are not refused
                thing.takes = [self._keep(doodles.draw(name, EXAMPLE_FRAMES, stored.SIDE), checked=not record.rounds)]

    def _delete(self, one: Round) -> None:
        """A run's buffer holds some of the pictures, so the runs go with them."""
        for run in self.user.runs_on(one.dataset):
            self.user.delete(run)
        self.user.remove_upload(one.dataset)

    def _keep(self, frames: Images, checked: bool = True) -> Take:
        """A visitor whose disk is full can still delete a frame, or undo a round."""
        take, strip = Take(id=secrets.token_hex(8), frames=len(frames)), stored.as_strip(frames)
        self.user.require_disk(len(strip) if checked else 0)
        write_whole(stored.take_file(self.owner, take), strip)
        return take

    def _read(self, take: Take) -> Images:
        return stored.frames_of(stored.take_file(self.owner, take).read_bytes(), take.frames)

    def _require_stopped(self, record: Record) -> None:
        if self.training(record):
            raise UserError("A round is being learned. Wait for it, or stop it.")

    @contextmanager
    def _changing(self) -> Iterator[Record]:
        with self._locked():
            yield (record := self.record())
            stored.save(self.owner, record)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Afterwards, the frames that the stored record does not name are deleted."""
        self.user.require_disk(0)  # a host then knows whose files these are, and clears them in time
        with FileLock(stored.folder(self.owner) / "lock"):
            try:
                yield
            finally:
                named = {take.id for thing in self.record().things for take in thing.takes}
                for path in stored.folder(self.owner).glob("*.png"):
                    if path.stem not in named:
                        path.unlink()


def first_round(learners: Learners, method: str, dataset: str, images: int) -> RunConfig:
    network = {"frozen": True} if is_pretrained(learners.backbone) else {"image_size": IMAGE_SIZE}
    return RunConfig(
        dataset=dataset,
        method=method,
        backbone=learners.backbone,
        buffer_size=learners.buffer_size,
        tasks=1,
        batch_size=BATCH_SIZE,
        epochs=math.ceil(STEPS / math.ceil(images / BATCH_SIZE)),
        **network,
    )


def placeholders(record: Record) -> dict[int, str]:
    """By its id, the name of a thing that is given none. It is no other thing's name."""
    known = {name.casefold() for one in record.rounds for name in one.names}
    taken = known | {thing.name.casefold() for thing in record.things}
    numbers = range(len(known) + 1, len(known) + len(taken) + len(record.things) + 1)
    free = (f"Thing {number}" for number in numbers if f"thing {number}" not in taken)
    return {thing.id: name for thing, name in zip(record.things, free, strict=False)}


def _by_name(record: Record) -> dict[str, list[Thing]]:
    """What the next round learns. One name is one thing, whatever its capitals."""
    spellings = {name.casefold(): name for one in record.rounds for name in one.names}
    things: dict[str, list[Thing]] = {}
    for thing in record.things:
        name = thing.name or placeholders(record)[thing.id]
        if thing.frames >= stored.LEAST_FRAMES:
            things.setdefault(spellings.setdefault(name.casefold(), name), []).append(thing)
        elif thing.frames or thing.name:
            raise UserError(f"“{name}” needs at least {stored.LEAST_FRAMES} pictures. Add some, or remove it.")
    if not record.rounds and len(things) < 2:
        raise UserError("The first round needs pictures of two things with different names.")
    if not things:
        raise UserError("Collect pictures of a new thing first, or more of a known one under its name.")
    return things


def _find(record: Record, thing: int) -> Thing:
    if found := next((one for one in record.things if one.id == thing), None):
        return found
    raise UserError("That thing has been learned or removed meanwhile.")
