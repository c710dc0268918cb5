"""Lists a folder, a zip or a tar archive within the limits, so that later steps need not know which it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ccl.data.own.containers import folders, tars, zips
from ccl.data.own.containers.files import File, Listing, screened
from ccl.data.own.containers.spelling import Spelling
from ccl.data.own.reading import Notes

SUFFIXES = (".zip", ".npz", ".parquet", *tars.SUFFIXES)


@contextmanager
def listing(path: Path, encoding: str | None, notes: Notes) -> Iterator[Listing]:
    spelling = Spelling(encoding)
    if path.is_dir():
        opened = folders.entries
    elif path.suffix.lower() == ".parquet":
        yield Listing([File(path.name, path.stat().st_size, partial(folders.open_file, str(path)))], [])
        return
    else:
        opened = tars.entries if path.name.lower().endswith(tars.SUFFIXES) else zips.entries
    with opened(path, spelling, notes) as entries:
        listed = screened(entries, notes, on_disk=path.is_dir())
        spelling.report(notes)
        yield listed
