"""Downloading the cue-conflict stimuli. They are for testing only, so they are not among the datasets."""

import hashlib
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from ccl.data.cue_conflict import CONFLICTS, CREDIT, EDGES, SILHOUETTES
from ccl.data.public.remote import Remote, TransferFailed, transfer
from ccl.errors import UserError
from ccl.paths import drafting, home, write_whole

NAME = "cue-conflict"
DESCRIPTION = "1,280 pictures with one thing's shape and another's texture, for `ccl shape-bias`. Not for training."
REPOSITORY = "https://github.com/rgeirhos/texture-vs-shape"
SIZE_BYTES = 230_000_000


class Archive(Remote):
    """GitHub packs a commit anew on request, so the checksum is that of the pictures' names and contents."""

    def is_sound(self, path: Path) -> bool:
        digest = hashlib.sha256()
        with suppress(zipfile.BadZipFile):
            for name, content in _pictures(path):
                digest.update(name.encode() + hashlib.sha256(content).digest())
        return f"sha256:{digest.hexdigest()}" == self.checksum


ARCHIVE = Archive(
    "texture-vs-shape.zip",
    (f"{REPOSITORY}/archive/ccd0c01d42c0a8a834e90ec141e7f24fa915dc23.zip",),
    "sha256:b1e377a2946d91866257489e023aad4c576c7f80fe65411f8d85faf3a59c2bac",
)


def folder() -> Path:
    return home() / "data" / NAME / "stimuli"


def is_ready() -> bool:
    return folder().is_dir()


def instructions() -> str:
    return f"Without a network, get {ARCHIVE.urls[0]} on another machine, and give that file as the stimuli."


def fetch(progress: Callable[[int, int], None]) -> None:
    place = folder().parent
    place.mkdir(parents=True, exist_ok=True)
    with FileLock(place / ".lock"):
        if is_ready():
            return
        try:
            if not ARCHIVE.is_in(place):
                transfer(ARCHIVE, place, lambda size: progress(min(size, SIZE_BYTES), SIZE_BYTES))
        except TransferFailed as error:
            raise UserError(f"The stimuli could not be downloaded: {error}. {instructions()}") from error
        with drafting(folder()) as draft:
            for name, content in _pictures(place / ARCHIVE.name):
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)
            write_whole(draft / "CREDIT.txt", f"{CREDIT}. From {REPOSITORY}, unchanged.\n".encode())
            draft.rename(folder())
        (place / ARCHIVE.name).unlink()
    progress(SIZE_BYTES, SIZE_BYTES)


def _pictures(path: Path) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(path) as archive:
        for member in sorted(archive.namelist()):
            name = member.partition("/stimuli/")[2]
            if name.partition("/")[0] in (CONFLICTS, EDGES, SILHOUETTES) and name.endswith(".png"):
                yield name, archive.read(member)
