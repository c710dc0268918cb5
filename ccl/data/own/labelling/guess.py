"""Guesses from folder names alone which split, domain and class each picture belongs to.

The first reader shares all of this but the two functions that `guess` is given. A change to the rest would alter
the reading of stored runs, so it needs a new reader.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from ccl.data.own.labelling import split_names
from ccl.data.own.labelling.folders import Folder, Placing, folders_of, match_spellings
from ccl.data.own.names import folder_of, natural, some
from ccl.data.own.reading import Notes, Place, Role

SplitsAmong = Callable[[Collection[str], bool], dict[str, Role]]

WRAPPER_SHARE = 0.8  # of all pictures: what lies beside such a folder is taken for illustrations
PART = re.compile(
    r"(.*[ _.-])?(split|part|batch|fold|chunk|shard|set|subset|vol|volume|session|run|take|images|folder)"
    r"([ _.-]*\d+|[ _.-][a-z])"
)
# Above the classes, these make good domains. Below them, they only say where the pictures came from.
OCCASION = re.compile(
    r"(patient|case|day|week|visit|video|clip|cam|camera|scan|slide|plate|sample|trial|rep|replicate)[ _.-]*\d+"
    r"|(19|20)\d\d[_.-]?\d\d[_.-]?\d\d"
)


def are_parts(names: Collection[str], are_inner: bool = False) -> bool:
    """Whether folders such as batch_1 and batch_2 only cut many pictures into portions."""
    kinds = (PART, OCCASION) if are_inner else (PART,)
    return all(any(kind.fullmatch(name.casefold()) for kind in kinds) for name in names)


def guess(
    pictures: Sequence[str],
    notes: Notes,
    splits_among: SplitsAmong = split_names.among,
    are_parts: Callable[[Collection[str], bool], bool] = are_parts,
) -> Placing:
    folders = _unwrap(match_spellings(take_splits(folders_of(pictures), notes, splits_among), notes))
    nested = [folder for folder in folders if len(folder.names) > 1]
    meanings: tuple[str, ...] = ("class",)
    if _has_domains(folders) and not are_parts({folder.names[1] for folder in nested}, True):
        meanings = ("*", "class") if are_parts({folder.names[0] for folder in nested}, False) else ("domain", "class")
    placed = [folder for folder in folders if len(folder.names) >= len(meanings)]
    if not placed:
        return Placing({}, ())
    _offer_other_readings(placed, meanings, notes)
    places = {
        f.path: Place(f.role, f.names[0] if "domain" in meanings else "", f.names[len(meanings) - 1]) for f in placed
    }
    return Placing({p: places[folder_of(p)] for p in pictures if folder_of(p) in places}, _words(placed, meanings))


def take_splits(folders: list[Folder], notes: Notes, splits_among: SplitsAmong = split_names.among) -> list[Folder]:
    """Turn the first level that names splits into roles, and leave out what lies beside them."""
    for level in range(max((len(folder.names) for folder in folders), default=0)):
        names = {folder.names[level] for folder in folders if len(folder.names) > level}
        if roles := splits_among(names, any(len(folder.names) > level + 1 for folder in folders)):
            for role in Role:
                if len(merged := sorted((name for name in roles if roles[name] is role), key=natural)) > 1:
                    notes.warn(f"The folders {some(merged)} are merged into one {role.name.lower()} split.")
            inside = [f for f in folders if len(f.names) > level and f.names[level] in roles]
            return _remove_split_level(inside, level, roles)
    return folders


def _remove_split_level(folders: list[Folder], level: int, roles: dict[str, Role]) -> list[Folder]:
    # Unpacking train.zip into train/ gives train/train/, but then nothing lies beside the inner one.
    single = {f.names[level] for f in folders if f.names[level + 1 : level + 2] != (f.names[level],)}
    doubled = roles.keys() - single
    if not any(f.names[level] in doubled and len(f.names) > level + 2 for f in folders):
        doubled = set()
    return [
        replace(f.without(level, 2 if f.names[level] in doubled else 1), role=roles[f.names[level]], split_level=level)
        for f in folders
    ]


def _unwrap(folders: list[Folder]) -> list[Folder]:
    """Remove the levels that tell no two classes or domains apart."""
    folders = [folder for folder in folders if folder.names]
    if not any(len(folder.names) > 1 for folder in folders):
        return folders
    if wrapper := _wrapper(folders):
        return _unwrap([folder.without(0) for folder in folders if folder.names[0] == wrapper])
    if all(len(folder.names) > 1 for folder in folders) and len({folder.names[1] for folder in folders}) == 1:
        return _unwrap([folder.without(1) for folder in folders])
    return folders


def _wrapper(folders: list[Folder]) -> str | None:
    nested: Counter[str] = Counter()
    for folder in folders:
        if len(folder.names) > 1:
            nested[folder.names[0]] += folder.pictures
    name, pictures = nested.most_common(1)[0]
    beside = sum(folder.pictures for folder in folders if folder.names[0] != name)
    if not beside:
        return name
    branches = len({folder.names[1:] for folder in folders if folder.names[0] == name}) > 1
    dominates = pictures >= WRAPPER_SHARE * (pictures + beside)
    return name if branches and dominates and not _has_domains(folders) else None


def _has_domains(folders: list[Folder]) -> bool:
    """Domains are folders that hold most pictures in subfolders, and have such subfolders in common."""
    nested = [folder for folder in folders if len(folder.names) > 1]
    parents = Counter(inner for _, inner in {folder.names[:2] for folder in nested})
    mostly_nested = 2 * sum(f.pictures for f in nested) > sum(f.pictures for f in folders)
    return mostly_nested and len(parents) > 1 and max(parents.values()) > 1


def _words(folders: Sequence[Folder], meanings: Sequence[str]) -> tuple[str, ...]:
    """The layout in which most training pictures' remaining levels have these meanings."""
    pictures: Counter[tuple[str, ...]] = Counter()
    for folder in [folder for folder in folders if folder.role is Role.TRAIN] or folders:
        said = {folder.split_level: "split"} | dict(zip(folder.levels, meanings, strict=False))
        pictures[tuple(said.get(level, "*") for level in range(folder.depth))] += folder.pictures
    return pictures.most_common(1)[0][0]


def _offer_other_readings(folders: list[Folder], meanings: Sequence[str], notes: Notes) -> None:
    depth = len(meanings)
    subfolders = defaultdict(set)
    for folder in folders:
        subfolders[folder.role, folder.names[:depth]].add(folder.names[depth:])
    merged = [f for f in folders if f.names[depth:] and len(subfolders[f.role, f.names[:depth]]) > 1]

    def offer(among: list[Folder], *words: str) -> str:
        return f"layout={'/'.join(_words(among, words))}"

    if depth == 2:
        outer, inner = (some(sorted({f.names[level] for f in folders}, key=natural), 3) for level in range(2))
        taken = "domains" if "domain" in meanings else "mere portions"
        offers = {("class", "class"): "each pair of names is a class", ("class", "*"): f"{outer} are the classes"}
        if "domain" not in meanings:
            offers["domain", "class"] = "they are domains"
        elif folders[0].split_level is None and _may_be_splits(folders):
            offers["split", "class"] = "they are the training and the test split"
        *first, last = (f"{offer(folders, *words)} if {case}" for words, case in offers.items())
        notes.warn(
            f"The folders {inner} are read as classes, and {outer} as {taken}. Set {', '.join(first)}, or {last}."
        )
    if merged:
        upper = ["*" if word == "class" else word for word in meanings]
        notes.warn(
            f"Folders inside a class folder count as part of that class: {some([f.path for f in merged], 3)}. "
            f"Set {offer(merged, *meanings, 'class')} if each pair of names is a class, "
            f"or {offer(merged, *upper, 'class')} if the inner names alone are."
        )


def _may_be_splits(folders: list[Folder]) -> bool:
    """Of two folders with unknown names, a layout takes the larger for the training split."""
    sizes: Counter[str] = Counter()
    for folder in folders:
        sizes[folder.names[0]] += folder.pictures
    return any(map(split_names.as_split, sizes)) or len(sizes) == len(set(sizes.values())) == 2
