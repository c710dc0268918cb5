"""Telling from a name that it means the training, validation or test split."""

import re
from collections import Counter
from collections.abc import Collection

from ccl.data.own.reading import Role
from ccl.errors import UserError

WORDS = {
    Role.TRAIN: "train|training|trn|trainval|learning|entrenamiento|entrainement|treino|treinamento|训练|訓練",
    Role.VALIDATION: "val|valid|validation|validate|validating|dev|eval|evaluation|validaci[oó]n|验证|検証",
    Role.TEST: "test|tests|testing|tst|holdout|prueba|teste|测试|テスト",
}
FILLER = "(?:data)?sets?|data|split|images?|imgs?|pics|pictures|photos|dir|directory|folder|files|samples|s?daten|集"
SPLIT_WORD = re.compile("(?:{})(?:{})?".format("|".join(f"(?P<{r.name}>{w})" for r, w in WORDS.items()), FILLER))

Split = tuple[tuple[str, ...], Role]  # the name's other words, and its role


def as_split(name: str) -> Split | None:
    """seg_train, TrainingImages and train_dir_2 all mean train."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    matches = {word: SPLIT_WORD.fullmatch(word) for word in words}
    roles = {role for match in matches.values() if match for role in Role if match[role.name]}
    if not roles or roles >= {Role.TRAIN, Role.TEST}:
        return None
    return tuple(word for word in words if not matches[word] and not re.fullmatch(FILLER, word)), min(roles)


def among(names: Collection[str], has_subfolders: bool) -> dict[str, Role]:
    """The splits among the folders of one level. One name is too few: 'train' is a vehicle."""
    splits = {name: split for name in names if (split := as_split(name))}
    if has_subfolders and len(splits) == len(names) and len({role for _, role in splits.values()}) > 1:
        return {name: role for name, (_, role) in splits.items()}
    return paired(splits)


def paired(splits: dict[str, Split]) -> dict[str, Role]:
    """The names whose other words come with two roles, so that 'bullet train' and 'blood test' are no splits."""
    roles_beside = Counter(others for others, _ in set(splits.values()))
    return {name: role for name, (others, role) in splits.items() if roles_beside[others] > 1}


def role_in(path: str) -> Role | None:
    """The split that a table's name, or else its nearest folder, stands for."""
    return next((split[1] for name in reversed(path.split("/")) if (split := as_split(name))), None)


def role_of(value: str, where: str) -> Role:
    if not (split := as_split(value)):
        raise UserError(f"{where}, the split is '{value}'. Write train, validation or test.")
    return split[1]
