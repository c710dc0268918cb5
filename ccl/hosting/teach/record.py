"""What is stored for a user of the Teach page: teach.json, and a strip of frames for each take."""

import io
import math
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, ValidationError

from ccl.data.dataset import Images
from ccl.errors import UserError
from ccl.paths import home, write_whole

SIDE = 96  # of a frame, in pixels
LEAST_FRAMES, MOST_FRAMES = 5, 200  # of one thing, in one round
MOST_THINGS, MOST_ROUNDS, NAME_LENGTH, LARGEST_BUFFER = 6, 10, 40, 500


class Learners(BaseModel):
    methods: tuple[str, str] = ("sgd", "ccl")
    buffer_size: int = Field(default=24, ge=1, le=LARGEST_BUFFER)
    backbone: str = "cnn"


class Take(BaseModel):
    """The frames of one press of the button, or one drop of pictures."""

    id: str = Field(pattern="^[0-9a-f]{16}$")
    frames: int


class Thing(BaseModel):
    """One that is yet to be learned."""

    id: int
    name: str = ""
    takes: list[Take] = []

    @property
    def frames(self) -> int:
        return sum(take.frames for take in self.takes)

    @property
    def tested(self) -> int:
        """How many of the last frames are for the test. Neighbours are near-copies, so none is picked at random."""
        last = self.takes[-1].frames if self.takes else 0
        return last if self.frames / 10 <= last <= self.frames / 3 else math.ceil(self.frames / 5)


class Round(BaseModel):
    dataset: str  # an upload, which now holds the frames
    names: list[str]
    runs: list[str] = []  # one for each learner, once they are started


class Record(BaseModel):
    format: Literal[1] = 1
    learners: Learners = Learners()
    rounds: list[Round] = []
    things: list[Thing] = [Thing(id=0), Thing(id=1)]
    next_id: int = 2
    is_example: bool = False

    def add_thing(self, name: str = "") -> Thing:
        self.things.append(Thing(id=self.next_id, name=name))
        self.next_id += 1
        return self.things[-1]


def folder(owner: str = "") -> Path:
    """Without an owner, the folder of all."""
    return home() / "teach" / owner


def take_file(owner: str, take: Take) -> Path:
    return folder(owner) / f"{take.id}.png"


def load(owner: str) -> Record:
    try:
        return Record.model_validate_json((folder(owner) / "teach.json").read_bytes())
    except FileNotFoundError:
        return Record()
    except ValidationError:
        raise UserError("What was collected here is damaged, or from a later version. Press Start over.") from None


def save(owner: str, record: Record) -> None:
    write_whole(folder(owner) / "teach.json", record.model_dump_json().encode())


def as_strip(frames: Images) -> bytes:
    """A PNG of uint8 (N, H, W, C) frames, one below the other."""
    pixels, strip = np.concatenate(frames), io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(strip, "png", compress_level=1)
    return strip.getvalue()


def frames_of(strip: bytes, most: int = MOST_FRAMES) -> Images:
    """From a JPEG or a PNG. Its size is checked before it is decoded."""
    try:
        with Image.open(io.BytesIO(strip), formats=["JPEG", "PNG"]) as image:
            if image.width == SIDE and image.height in range(SIDE, SIDE * most + 1, SIDE):
                return np.array(image.convert("RGB")).reshape(-1, SIDE, SIDE, 3)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        pass
    raise UserError(f"Those frames cannot be read. They must be at most {most}, each of {SIDE}×{SIDE} pixels.")
