"""Finding the picture that a row of a label table means."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ccl.data.own import limits
from ccl.data.own.labelling import split_names
from ccl.data.own.labelling.columns import tidy
from ccl.data.own.names import PICTURE_SUFFIX, composed, folder_of, stem_of
from ccl.data.own.reading import Role

Hint = str | Role | None  # a folder's name or path, or a split


class Pictures:
    """Finds a picture by the end of its path, with or without its suffix, and in either letter case."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = set(paths)
        self.by_end: dict[str, set[str]] = defaultdict(set)
        self.by_hint: dict[Hint, set[str]] = defaultdict(set)
        hints = {folder: list(_hints(folder)) for folder in set(map(folder_of, paths))}
        for path in paths:
            parts = _parts(path)
            for start in range(len(parts)):
                self.by_end["/".join(parts[start:])].add(path)
            for hint in hints[folder_of(path)]:
                self.by_hint[hint].add(path)

    def find(self, written: str, table_folder: str = "", hints: Iterable[Hint] = ()) -> set[str]:
        """All pictures that fit. Where several do, the table's own folder and then the `hints` choose."""
        written = composed(written).strip().replace("\\", "/").removeprefix("./")
        if (beside := f"{table_folder}/{written}".lstrip("/")) in self.paths:
            return {beside}
        found = self._ending_in(_parts(written)[-limits.MAX_DEPTH - 1 :])
        if not found and (number := tidy(written)).isdecimal():
            found = self._ending_in(_parts(number))
        for hint in (f"{table_folder}/", *hints):
            if len(found) > 1:
                found = found & self.by_hint.get(hint.casefold() if isinstance(hint, str) else hint, set()) or found
        if 1 < len(found) < 10:  # 1.jpg beside 1.png, 01.png or 1.PNG
            name = written.rpartition("/")[2]
            return {path for path in found if name in (path.rpartition("/")[2], stem_of(path))} or found
        return found

    def _ending_in(self, parts: list[str]) -> set[str]:
        """A path from another machine starts with folders that are not here."""
        for start in range(len(parts)):
            if found := self.by_end.get("/".join(parts[start:])):
                if not start:
                    return found
                dropped = parts[start - 1]
                # The row test/1.png does not mean train/1.png, nor does dog/1.png mean cat/1.png.
                if dropped in self.by_hint or split_names.as_split(dropped):
                    return {path for path in found if path.count("/") == len(parts) - start - 1}
                return found
        return set()


def _parts(path: str) -> list[str]:
    *folders, name = PICTURE_SUFFIX.sub("", path).casefold().split("/")
    # A spreadsheet drops the zeros of 007.
    name = name.lstrip("0") or "0" if name.isdecimal() else name
    return [*(folder for folder in folders if folder not in ("", ".")), name]


def _hints(folder: str) -> Iterator[Hint]:
    names = folder.casefold().split("/")
    yield from names
    yield from ("/".join(names[:end]) + "/" for end in range(1, len(names) + 1))
    if (role := split_names.role_in(folder)) is not None:
        yield role
