"""What the names of folders and files say about each picture's split, domain and class."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from ccl.data.own.names import PICTURE_SUFFIX, folder_of, natural, some, stem_of
from ccl.data.own.reading import Notes, Place, Role
from ccl.errors import UserError

SPLIT_WORDS = {
    Role.TRAIN: "train|training|trn|trainval|learning|entrenamiento|entrainement|treino|treinamento|训练|訓練",
    Role.VALIDATION: "val|valid|validation|validate|validating|dev|eval|evaluation|validaci[oó]n|验证|検証",
    Role.TEST: "test|tests|testing|tst|holdout|prueba|teste|测试|テスト",
}
FILLER = "(?:data)?sets?|data|split|images?|imgs?|pics|pictures|photos|dir|directory|folder|files|samples|s?daten|集"
SPLIT_WORD = re.compile("(?:{})(?:{})?".format("|".join(f"(?P<{r.name}>{w})" for r, w in SPLIT_WORDS.items()), FILLER))

LEVEL_WORDS = ("class", "domain", "split", "*")
EXAMPLE = (
    "Give one of split, domain, class or * for each folder level, as in split/class/*. "
    "A last part such as class* or class_* takes the class from the file's name."
)
WORD_THEN_NUMBER = "class*"
LIKELY_PATTERNS = (
    WORD_THEN_NUMBER,
    *(p.replace("_", s) for p in ("class_*", "class_*_*", "*_class", "*_class_*", "*_*_class") for s in "_-. "),
)
NAME_PATTERN = re.compile(r"(class|domain|split|\*)([ _.-]+(class|domain|split|\*))+")
CAMERA_WORD = re.compile("img|image|dsc[nf]?|dcim|pxl|photo|pic|screenshot|frame|scan|.?")
LONGEST_NAME = 255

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


@dataclass(frozen=True)
class FolderLayout:
    words: tuple[str, ...]
    name_pattern: str | None = None

    @staticmethod
    def parse(text: str) -> "FolderLayout":
        words = [word.strip() for word in text.casefold().replace("\\", "/").strip("/ ").split("/")]
        last = PICTURE_SUFFIX.sub("", words[-1])
        pattern = last if _compiled(last) else None
        if pattern or (last == "*" and last != words[-1]):  # the last part is the file, as in class/*.jpg
            words.pop()
        for word in words:
            if word not in LEVEL_WORDS:
                raise UserError(f"The layout '{text}' has the unknown part '{word}'. {EXAMPLE}")
        if "/".join((*words, pattern or "")).count("split") > 1:
            raise UserError(f"The layout '{text}' names the split twice. Write * for one of them.")
        return FolderLayout(tuple(words), pattern)

    def __str__(self) -> str:
        return "/".join(filter(None, (*self.words, self.name_pattern)))

    def source(self, word: str) -> str:
        levels = [str(level) for level, said in enumerate(self.words, 1) if said == word]
        sources = [f"folder level{'s' if levels[1:] else ''} {' and '.join(levels)}"] if levels else []
        return " and ".join([*sources, "the file names"] if word in (self.name_pattern or "") else sources)


@dataclass(frozen=True)
class Placing:
    places: dict[str, Place]  # by each picture's path; those that fit nowhere are missing
    layout: FolderLayout  # of most pictures, from the top folder

    @property
    def classes(self) -> set[str]:
        return {place.label for place in self.places.values() if place.role is Role.TRAIN} - {""}


class SplitName(NamedTuple):
    other_words: tuple[str, ...]
    role: Role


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


def folders_of(pictures: Iterable[str]) -> list[Folder]:
    folders = []
    for path, count in Counter(map(folder_of, pictures)).items():
        names = tuple(name.strip() for name in path.split("/")) if path else ()
        folders.append(Folder(path, count, names, tuple(range(len(names)))))
    return folders


def _usual_depth(folders: Sequence[Folder]) -> int:
    pictures_at: Counter[int] = Counter()
    for folder in folders:
        pictures_at[folder.depth] += folder.pictures
    return max(pictures_at, key=lambda depth: (pictures_at[depth], depth), default=0)


def names_by_level(folders: Sequence[Folder]) -> list[list[str]]:
    return [
        sorted({folder.names[level] for folder in folders if len(folder.names) > level}, key=natural)
        for level in range(max((len(folder.names) for folder in folders), default=0))
    ]


def _match_spellings(folders: list[Folder], notes: Notes) -> list[Folder]:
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


# Guessing a layout


def guess(pictures: Sequence[str], notes: Notes) -> Placing:
    folders = _unwrap(_match_spellings(_take_splits(folders_of(pictures), notes), notes))
    nested = [folder for folder in folders if len(folder.names) > 1]
    meanings: tuple[str, ...] = ("class",)
    if _has_domains(folders) and not are_parts({folder.names[1] for folder in nested}, are_inner=True):
        meanings = ("*", "class") if are_parts({folder.names[0] for folder in nested}) else ("domain", "class")
    placed = [folder for folder in folders if len(folder.names) >= len(meanings)]
    if not placed:
        return Placing({}, FolderLayout(()))
    _offer_other_readings(placed, meanings, notes)
    by_folder = {
        f.path: Place(f.role, f.names[0] if "domain" in meanings else "", f.names[len(meanings) - 1]) for f in placed
    }
    places = {path: by_folder[folder_of(path)] for path in pictures if folder_of(path) in by_folder}
    return Placing(places, FolderLayout(_words(placed, meanings)))


def splits_alone(pictures: Sequence[str]) -> Placing:
    """What the folders say where they give no classes."""
    folders = folders_of(pictures)
    inside = _take_splits(folders, Notes())
    level = inside[0].split_level
    roles = {folder.path: folder.role for folder in inside}
    if level is None:  # a lone test folder, beside images/ for instance
        lone = {f.path: s.role for f in folders for name in f.names if (s := as_split(name)) and not s.other_words}
        if Role.TRAIN in (roles | lone).values():
            roles |= lone
    places = {p: Place(roles[folder_of(p)], "", "") for p in pictures if folder_of(p) in roles}
    return Placing(places, FolderLayout(tuple("split" if at == level else "*" for at in range(_usual_depth(inside)))))


def are_parts(names: Collection[str], are_inner: bool = False) -> bool:
    """Whether folders such as batch_1 and batch_2 only cut many pictures into portions."""
    kinds = (PART, OCCASION) if are_inner else (PART,)
    return all(any(kind.fullmatch(name.casefold()) for kind in kinds) for name in names)


def _take_splits(folders: list[Folder], notes: Notes) -> list[Folder]:
    """Turn the first level that names splits into roles, and leave out what lies beside them."""
    for level in range(max((len(folder.names) for folder in folders), default=0)):
        names = {folder.names[level] for folder in folders if len(folder.names) > level}
        if roles := _splits_among(names, any(len(folder.names) > level + 1 for folder in folders)):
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
    return any(map(as_split, sizes)) or len(sizes) == len(set(sizes.values())) == 2


# Following a layout that the user gave


def follow(layout: FolderLayout, pictures: Sequence[str], notes: Notes) -> Placing:
    folders = folders_of(pictures)
    levels, depth = names_by_level(folders), _usual_depth(folders)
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

    by_path = {folder.path: folder for folder in _match_spellings(folders, notes)}
    places = {}
    for path in pictures:
        said = read_name(layout.name_pattern, path) if layout.name_pattern else {}
        if (folder := by_path.get(folder_of(path))) and said is not None:
            role = role_of(said["split"], f"In the name {path}") if "split" in said else folder.role
            places[path] = Place(role, _joined("domain", words, folder, said), _joined("class", words, folder, said))
    return Placing(places, FolderLayout(words + ("*",) * (depth - len(words)), layout.name_pattern))


def _with_roles(folders: list[Folder], level: int, notes: Notes) -> list[Folder]:
    names = sorted({folder.names[level] for folder in folders})
    roles = {name: split.role for name in names if (split := as_split(name))}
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


# Names that mean a split


def as_split(name: str) -> SplitName | None:
    """seg_train, TrainingImages and train_dir_2 all mean train."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    matches = {word: SPLIT_WORD.fullmatch(word) for word in words}
    roles = {role for match in matches.values() if match for role in Role if match[role.name]}
    if not roles or roles >= {Role.TRAIN, Role.TEST}:
        return None
    return SplitName(tuple(w for w in words if not matches[w] and not re.fullmatch(FILLER, w)), min(roles))


def role_in(path: str) -> Role | None:
    """The split that a table's name, or else its nearest folder, stands for."""
    return next((split.role for name in reversed(path.split("/")) if (split := as_split(name))), None)


def role_of(value: str, where: str) -> Role:
    if not (split := as_split(value)):
        raise UserError(f"{where}, the split is '{value}'. Write train, validation or test.")
    return split.role


def _splits_among(names: Collection[str], has_subfolders: bool) -> dict[str, Role]:
    """The splits among the folders of one level. One name is too few: 'train' is a vehicle."""
    splits = {name: split for name in names if (split := as_split(name))}
    are_all = has_subfolders and len(splits) == len(names) and len({role for _, role in splits.values()}) > 1
    # Otherwise a name's other words must come with two roles, so that 'bullet train' and 'blood test' are no splits.
    roles_beside = Counter(others for others, _ in set(splits.values()))
    return {name: role for name, (others, role) in splits.items() if are_all or roles_beside[others] > 1}


# Classes in the files' names, such as cat.12.jpg


@lru_cache
def _compiled(pattern: str) -> re.Pattern[str] | None:
    """In class_*, the star stands for one part between separators, and the class takes the rest."""
    if pattern == WORD_THEN_NUMBER:
        return re.compile(r"(?P<class>\D*?[^\W\d_])[ _.(-]*\d.*")
    pieces = re.split(r"([ _.-]+)", pattern)
    named = [word for word in pieces[::2] if word != "*"]
    if not NAME_PATTERN.fullmatch(pattern) or len(set(named)) < len(named):
        return None
    letter = f"[^{re.escape(''.join(pieces[1::2]))}]"
    meaning = {"*": f"{letter}+", "class": f"(?P<class>{letter}(?:.*{letter})?)"}
    meaning |= {word: f"(?P<{word}>{letter}+)" for word in ("domain", "split")}
    return re.compile("".join(meaning.get(piece) or f"{re.escape(piece)}+" for piece in pieces))


def read_name(pattern: str, path: str) -> dict[str, str] | None:
    match = (compiled := _compiled(pattern)) and compiled.fullmatch(stem_of(path)[:LONGEST_NAME])
    return match.groupdict() if match else None


def name_patterns(pictures: Sequence[str]) -> dict[str, list[str]]:
    """The patterns that sort nearly all pictures into a few classes, with those classes. The likeliest is first."""
    sample = pictures[:: len(pictures) // 5000 + 1]
    found: dict[str, list[str]] = {}
    for text in LIKELY_PATTERNS:
        counts = Counter(said["class"] for path in sample if (said := read_name(text, path)))
        classes = sorted(counts, key=natural)
        fits = counts.total() >= 0.9 * len(sample) and 2 <= len(counts) <= counts.total() / 2
        numbers_last = text.startswith("*") and all(map(str.isdecimal, classes))  # the 12 of cat_12 only counts
        if fits and not (found and numbers_last) and classes not in found.values():
            found[text] = classes
    return found


def are_words(classes: Sequence[str]) -> bool:
    """Not IMG and DSC, which only tell cameras apart, nor the letters that random names begin with."""
    return not any(CAMERA_WORD.fullmatch(name.casefold()) for name in classes)
