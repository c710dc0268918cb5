"""What guessing a layout and following one have in common."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ccl.data.own.names import folder_of, natural, some
from ccl.data.own.reading import Notes, Place, Role


@dataclass(frozen=True)
class Folder:
    """A folder that holds pictures."""

    path: str
    pictures: int
    names: tuple[str, ...]  # those that are still to be explained
    levels: tuple[int, ...]  # where each of them stands in the path
    role: Role = Role.TRAIN
    split_level: int | None = None

    @property
    def depth(self) -> int:
        return self.path.count("/") + 1 if self.path else 0

    def without(self, start: int, count: int = 1) -> "Folder":
        end = start + count
        return replace(
            self, names=self.names[:start] + self.names[end:], levels=self.levels[:start] + self.levels[end:]
        )


@dataclass(frozen=True)
class Placing:
    places: dict[str, Place]  # by each picture's path; those that fit nowhere are missing
    words: tuple[str, ...]  # the layout of most pictures, from the top folder
    name_pattern: str | None = None

    @property
    def layout(self) -> str:
        return "/".join(filter(None, (*self.words, self.name_pattern)))

    @property
    def classes(self) -> set[str]:
        return {place.label for place in self.places.values() if place.role is Role.TRAIN} - {""}

    def source(self, word: str) -> str:
        levels = [str(level) for level, said in enumerate(self.words, 1) if said == word]
        sources = [f"folder level{'s' if levels[1:] else ''} {' and '.join(levels)}"] if levels else []
        return " and ".join([*sources, "the file names"] if word in (self.name_pattern or "") else sources)


def folders_of(pictures: Iterable[str]) -> list[Folder]:
    folders = []
    for path, count in Counter(map(folder_of, pictures)).items():
        names = tuple(name.strip() for name in path.split("/")) if path else ()
        folders.append(Folder(path, count, names, tuple(range(len(names)))))
    return folders


def usual_depth(folders: Sequence[Folder]) -> int:
    pictures_at: Counter[int] = Counter()
    for folder in folders:
        pictures_at[folder.depth] += folder.pictures
    return max(pictures_at, key=lambda depth: (pictures_at[depth], depth), default=0)


def names_by_level(folders: Sequence[Folder]) -> list[list[str]]:
    return [
        sorted({folder.names[level] for folder in folders if len(folder.names) > level}, key=natural)
        for level in range(max((len(folder.names) for folder in folders), default=0))
    ]


def match_spellings(folders: list[Folder], notes: Notes) -> list[Folder]:
    """'Cat' in train is 'cat' in test, whereas 'A' beside 'a' is another class."""
    siblings = defaultdict(set)
    usual: dict[str, str] = {}
    for folder in sorted(folders, key=lambda folder: folder.role):
        for level, name in enumerate(folder.names):
            siblings[folder.role, folder.names[:level], name.casefold()].add(name)
            usual.setdefault(name.casefold(), name)
    twins = sorted({name for names in siblings.values() if len(names) > 1 for name in names})
    if twins:
        notes.warn(f"Folders side by side that differ only in letter case are kept apart: {some(twins)}.")
    for name in twins:
        usual.pop(name.casefold(), None)
    return [replace(f, names=tuple(usual.get(name.casefold(), name) for name in f.names)) for f in folders]
