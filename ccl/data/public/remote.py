"""Fetches one file: resumed where it was cut off, and verified before it gets its name."""

import hashlib
import ssl
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError, URLError

import certifi

TIMEOUT_SECONDS = 30
CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Remote:
    name: str
    urls: tuple[str, ...]  # mirrors, tried in order
    checksum: str  # "md5:…" or "sha256:…"
    accepts: Callable[[Path], bool] | None = None  # for sound copies by hand that miss the checksum

    def is_in(self, folder: Path) -> bool:
        path = folder / self.name
        return bool(self.accepts and self.accepts(path)) or (path.is_file() and self.is_sound(path))

    def is_sound(self, path: Path) -> bool:
        return matches(path, self.checksum)


class TransferFailed(Exception):
    """Why a file did not arrive."""


def matches(path: Path, checksum: str) -> bool:
    algorithm, expected = checksum.split(":")
    status = path.stat()
    return _digest(path, algorithm, (status.st_size, status.st_mtime_ns, status.st_ctime_ns)) == expected


@lru_cache(maxsize=64)
def _digest(path: Path, algorithm: str, version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def transfer(remote: Remote, folder: Path, report: Callable[[int], None]) -> None:
    """Put `remote` into `folder`. `report` is told how many of its bytes are there."""
    draft = folder / f"{remote.name}.part"
    causes = []
    for url in remote.urls:
        try:
            # Bytes left by an earlier try may be the wrong ones, so a resumed file gets a second, clean go.
            for _ in range(2 if draft.exists() else 1):
                _append(url, draft, report)
                if remote.is_sound(draft):
                    draft.replace(folder / remote.name)
                    return
                draft.unlink()
            causes.append(f"{url} sent a file with the wrong checksum")
        except TransferFailed as error:
            causes.append(f"{url} {error}")
    raise TransferFailed("; ".join(causes))


def _append(url: str, draft: Path, report: Callable[[int], None]) -> None:
    with draft.open("ab") as file:
        for position, chunk in _chunks(url, file.tell()):
            file.truncate(position)  # back to 0 if the server ignores the range
            file.write(chunk)
            file.flush()
            report(position + len(chunk))


@cache
def _trusted_roots() -> ssl.SSLContext:
    """The system's, which a university's proxy needs, and certifi's, since python.org's Python for macOS has none."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def _chunks(url: str, position: int) -> Iterator[tuple[int, bytes]]:
    """As a generator, this takes no error of the disk or of the caller for one of the network."""
    request = urllib.request.Request(url, headers={"Range": f"bytes={position}-"} if position else {})
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS, context=_trusted_roots()) as response:
            if response.status != HTTPStatus.PARTIAL_CONTENT:
                position = 0
            while chunk := response.read1(CHUNK_BYTES):
                yield position, chunk
                position += len(chunk)
            if response.length:
                raise TransferFailed(f"was cut off after {position:,} bytes")
    except HTTPError as error:
        error.close()
        if error.code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # which says that nothing is missing
            raise TransferFailed(f"answered {error.code} {error.reason}") from error
    except URLError as error:
        raise TransferFailed(f"cannot be reached ({error.reason})") from error
    except (OSError, HTTPException) as error:
        raise TransferFailed(f"was cut off after {position:,} bytes ({error})") from error
