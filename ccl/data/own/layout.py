"""Works out from folder names alone which split, domain and class each picture belongs to."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from ccl.data.own.pool import Role
from ccl.data.own.report import Notes, some

SPLIT_NAME = re.compile(
    r"(?P<prefix>.*?[ _.-])??"
    r"(?:(?P<TRAIN>train(?:ing)?)|(?P<TEST>test(?:ing|s)?|holdout)"
    r"|(?P<VALIDATION>val(?:id(?:ation|ate)?)?|dev|eval(?:uation)?))"
    r"(?:[ _.-]?(?:set|data|dataset|split|images|imgs))?[ _-]?\d*"
)
WRAPPER_SHARE = 0.8  # of all pictures: what lies beside such a folder is taken for illustrations


@dataclass(frozen=True)
class Place:
    role: Role
    domain: str  # empty without a level of domains
    label: str


@dataclass(frozen=True)
class _Folder:
    """A folder that holds pictures."""

    path: str
    pictures: int
    names: tuple[str, ...]  # the levels that are still to be explained
    role: Role = Role.TRAIN


def place(pictures_in: Counter[str], notes: Notes) -> dict[str, Place]:
    """The place of each folder, given how many pictures it holds. Folders without one are left out."""
    folders = [
        _Folder(path, count, tuple(name.strip() for name in path.split("/")))
        for path, count in pictures_in.items()
        if path
    ]
    folders = _unwrap(_match_spellings(_take_splits(folders), notes))
    depth = 2 if _has_domains(folders) else 1
    if depth == 2 and (odd := sorted({f.names[0] for f in folders if _as_split(f.names[0])})):
        notes.warn(f"{some(odd)} is read as a domain. For a split, name the folders train and test.")
    if merged := [folder.path for folder in folders if len(folder.names) > depth]:
        notes.warn(f"Folders inside a class folder count as part of that class: {some(merged)}.")
    return {
        folder.path: Place(folder.role, folder.names[0] if depth == 2 else "", folder.names[depth - 1])
        for folder in folders
        if len(folder.names) >= depth
    }


def _as_split(name: str) -> tuple[str, Role] | None:
    match = SPLIT_NAME.fullmatch(name.casefold())
    return match and (match["prefix"] or "", next(role for role in Role if match[role.name]))


def _take_splits(folders: list[_Folder]) -> list[_Folder]:
    """Turn the first level that names two splits into roles. One name is too few: 'train' is a vehicle."""
    for level in range(max((len(folder.names) for folder in folders), default=0)):
        names = {folder.names[level] for folder in folders if len(folder.names) > level}
        splits = {name: split for name in names if (split := _as_split(name))}
        roles_by_prefix = Counter(prefix for prefix, _ in set(splits.values()))
        roles = {name: role for name, (prefix, role) in splits.items() if roles_by_prefix[prefix] > 1}
        if roles:
            inside = [f for f in folders if len(f.names) > level and f.names[level] in roles]
            return _remove_split_level(inside, level, roles)
    return folders


def _remove_split_level(folders: list[_Folder], level: int, roles: dict[str, Role]) -> list[_Folder]:
    # Unpacking train.zip into train/ gives train/train/, but then nothing lies beside the inner one.
    single = {f.names[level] for f in folders if f.names[level + 1 : level + 2] != (f.names[level],)}
    is_doubled = {name: name not in single for name in roles}
    if not any(is_doubled[f.names[level]] and len(f.names) > level + 2 for f in folders):
        is_doubled = dict.fromkeys(roles, False)
    return [
        replace(
            folder,
            role=roles[folder.names[level]],
            names=folder.names[:level] + folder.names[level + 1 + is_doubled[folder.names[level]] :],
        )
        for folder in folders
    ]


def _match_spellings(folders: list[_Folder], notes: Notes) -> list[_Folder]:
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


def _unwrap(folders: list[_Folder]) -> list[_Folder]:
    """Remove the levels that tell no two classes or domains apart."""
    folders = [folder for folder in folders if folder.names]
    if not any(len(folder.names) > 1 for folder in folders):
        return folders
    if wrapper := _wrapper(folders):
        return _unwrap([replace(f, names=f.names[1:]) for f in folders if f.names[0] == wrapper])
    if len({folder.names[1] for folder in folders if len(folder.names) > 1}) == 1 and all(
        len(folder.names) > 1 for folder in folders
    ):
        return _unwrap([replace(f, names=f.names[:1] + f.names[2:]) for f in folders])
    return folders


def _wrapper(folders: list[_Folder]) -> str | None:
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


def _has_domains(folders: list[_Folder]) -> bool:
    """Domains are folders that hold most pictures in subfolders, and have such subfolders in common."""
    nested = [folder for folder in folders if len(folder.names) > 1]
    parents = Counter(inner for _, inner in {folder.names[:2] for folder in nested})
    mostly_nested = 2 * sum(f.pictures for f in nested) > sum(f.pictures for f in folders)
    return mostly_nested and len(parents) > 1 and max(parents.values()) > 1
