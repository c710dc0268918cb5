"""Follows a layout that the user gave, such as split/class/*."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ccl.data.own.labelling import file_names, split_names
from ccl.data.own.labelling.folders import Folder, Placing, folders_of, match_spellings, names_by_level, usual_depth
from ccl.data.own.names import PICTURE_SUFFIX, folder_of, some
from ccl.data.own.reading import Notes, Place, Role
from ccl.errors import UserError

WORDS = ("class", "domain", "split", "*")
EXAMPLE = (
    "Give one of split, domain, class or * for each folder level, as in split/class/*. "
    "A last part such as class* or class_* takes the class from the file's name."
)


@dataclass(frozen=True)
class Layout:
    words: tuple[str, ...]
    name_pattern: str | None = None

    @staticmethod
    def parse(text: str) -> "Layout":
        words = [word.strip() for word in text.casefold().replace("\\", "/").strip("/ ").split("/")]
        last = PICTURE_SUFFIX.sub("", words[-1])
        pattern = last if file_names.compiled(last) else None
        if pattern or (last == "*" and last != words[-1]):  # the last part is the file, as in class/*.jpg
            words.pop()
        for word in words:
            if word not in WORDS:
                raise UserError(f"The layout '{text}' has the unknown part '{word}'. {EXAMPLE}")
        if "/".join((*words, pattern or "")).count("split") > 1:
            raise UserError(f"The layout '{text}' names the split twice. Write * for one of them.")
        return Layout(tuple(words), pattern)

    def __contains__(self, word: str) -> bool:
        return word in self.words or word in (self.name_pattern or "")


def follow(layout: Layout, pictures: Sequence[str], notes: Notes) -> Placing:
    folders = folders_of(pictures)
    levels, depth = names_by_level(folders), usual_depth(folders)
    # A zip of a folder has one level more than the folder, and the same layout should fit both.
    wrappers = next((level for level, names in enumerate(levels) if len(names) > 1), len(levels))
    words = ("*",) * min(wrappers, max(depth - len(layout.words), 0)) + layout.words
    needed = max((level for level, word in enumerate(words, 1) if word != "*"), default=0)
    if needed > len(levels):
        raise UserError(f"The layout names {needed} folder levels, but {pictures[0]} lies in fewer. {EXAMPLE}")
    folders = [folder for folder in folders if folder.depth >= needed]
    if "split" in words:
        folders = _with_roles(folders, words.index("split"), notes)
    if layout.words and (deeper := [folder.path for folder in folders if folder.depth > len(words)]):
        notes.warn(f"The layout ends above these folders, so their names are ignored: {some(deeper, 3)}.")

    by_path = {folder.path: folder for folder in match_spellings(folders, notes)}
    pattern = file_names.compiled(layout.name_pattern) if layout.name_pattern else None
    places = {}
    for path in pictures:
        said = file_names.read(pattern, path) if pattern else {}
        if (folder := by_path.get(folder_of(path))) and said is not None:
            role = split_names.role_of(said["split"], f"In the name {path}") if "split" in said else folder.role
            places[path] = Place(role, _joined("domain", words, folder, said), _joined("class", words, folder, said))
    return Placing(places, words + ("*",) * (depth - len(words)), layout.name_pattern)


def _with_roles(folders: list[Folder], level: int, notes: Notes) -> list[Folder]:
    names = sorted({folder.names[level] for folder in folders})
    roles = {name: split[1] for name in names if (split := split_names.as_split(name))}
    if len(names) == 2 and len(roles) < 2:
        roles = _two_splits(Counter(f.names[level] for f in folders for _ in range(f.pictures)), roles, notes)
    if Role.TRAIN not in roles.values():
        raise UserError(
            f"Folder level {level + 1} is meant to hold the splits, but none of {some(names)} means train. "
            "Name the folders train, validation and test, or choose another level."
        )
    return [replace(folder, role=roles[folder.names[level]]) for folder in folders if folder.names[level] in roles]


def _two_splits(sizes: Counter[str], known: dict[str, Role], notes: Notes) -> dict[str, Role]:
    """The user has called these two the splits. One telling name decides which is which, or else their sizes do."""
    (train, most), (test, fewest) = sizes.most_common()
    if known.get(test) is Role.TRAIN or known.get(train, Role.TRAIN) is not Role.TRAIN:
        train, test = test, train
    elif not known and most == fewest:
        return {}
    notes.warn(f"The folder {train} is read as the training split, and {test} as the test split.")
    return {train: Role.TRAIN, test: Role.TEST}


def _joined(word: str, words: Sequence[str], folder: Folder, said: dict[str, str]) -> str:
    names = [name for name, meaning in zip(folder.names, words, strict=False) if meaning == word]
    return "/".join([*names, said[word]] if word in said else names)
