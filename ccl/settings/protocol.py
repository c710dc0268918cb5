"""The settings of a protocol that depend on each other: tasks' sizes, class order, augmentation and budgets."""

import re
from collections.abc import Mapping
from typing import Any

from ccl.data.scenario import TITLES, Kind, even_sizes
from ccl.data.source import Source
from ccl.errors import UserError, unknown
from ccl.settings.fields import Settings

SIZES = re.compile(r"\d{1,6}(\s*[,+]\s*\d{1,6})+")
BASE_AND_INCREMENT = re.compile(r"b(?:ase)?[ -]?(\d{1,6})[ _,-]*inc[ -]?(\d{1,6})", re.IGNORECASE)
SIZED: tuple[Kind, ...] = ("class", "task", "blurry")
USUAL_CROP = 4


def with_sizes_apart(asked: Mapping[str, Any]) -> dict[str, Any]:
    """`tasks` may be a count or the tasks' sizes. Sizes move to `task_classes`, as text."""
    typed = {key: _as_typed(asked[key]) for key in ("tasks", "task_classes") if key in asked}
    tasks = typed.get("tasks")
    if isinstance(tasks, str) and (SIZES.fullmatch(tasks) or BASE_AND_INCREMENT.fullmatch(tasks)):
        return {key: value for key, value in asked.items() if key != "tasks"} | {"task_classes": tasks}
    if isinstance(tasks, str) and re.search("[,A-Za-z]", tasks):
        raise UserError(f"tasks cannot be '{tasks}'. Give a count such as 5, sizes such as 4,2,2,2, or B50-Inc10.")
    return {**asked, **typed}


def _as_typed(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return value.strip("[]() ") if isinstance(value, str) else value


def task_sizes(text: str, source: Source, scenario: Kind, count: int | None) -> dict[str, Any]:
    """`tasks` and `task_classes` for the sizes in `text`. `count` is the number of tasks, if that was given too."""
    if scenario not in SIZED:
        raise UserError(f"The tasks of {TITLES[scenario]} cannot be given sizes. Give --tasks a count.")
    if match := BASE_AND_INCREMENT.fullmatch(text):
        base, increment = map(int, match.groups())
        if not increment or base >= source.classes:
            raise UserError(f"{text} leaves nothing to add: {source.title} has {source.classes} classes.")
        starts = range(base, source.classes, increment)
        sizes = list(filter(None, [base, *(min(increment, source.classes - start) for start in starts)]))
    elif SIZES.fullmatch(text):
        sizes = list(map(int, re.split("[,+]", text)))
    else:
        raise UserError(f"task_classes cannot be '{text}'. Give sizes such as 4,2,2,2, or B50-Inc10.")
    if sum(sizes) != source.classes:
        raise UserError(f"The tasks {text} have {sum(sizes)} classes in all, but {source.title} has {source.classes}.")
    if min(sizes) < (least := 2 if scenario == "task" else 1):
        raise UserError(
            f"{text} gives a task of {min(sizes)}. In {TITLES[scenario]} each needs {least} or more classes."
        )
    if count not in (None, len(sizes)):
        raise UserError(f"task_classes={text} makes {len(sizes)} tasks, but tasks is {count}. Leave tasks out.")
    is_usual = scenario != "blurry" and sizes == even_sizes(source.classes, len(sizes))
    return {"tasks": len(sizes), "task_classes": None if is_usual else ",".join(map(str, sizes))}


def class_order(order: Any, source: Source) -> str | tuple[int, ...]:
    if order in ("natural", "shuffled"):
        return str(order)
    names = source.load().classes
    entries = order if isinstance(order, tuple | list) else str(order).strip("[]() ").split(",")
    texts = [str(entry).strip() for entry in entries]
    if sorted(texts) == sorted(names) and set(names) != set(map(str, range(len(names)))):
        return tuple(map(names.index, texts))  # 4,3,2,1 can only be names, because numbers count from 0
    if set(texts) < set(names):
        raise UserError(f"class_order must list each of the {len(names)} classes exactly once.")
    labels = []
    for entry, text in zip(entries, texts, strict=True):
        number = int(text) if text.isdecimal() and int(text) < len(names) else None
        if isinstance(entry, str) and text in names:
            if number not in (None, names.index(text)):
                raise UserError(
                    f"In class_order, '{text}' is the name of one class and the number of another. "
                    f"Give numbers alone, each written as #{text}."
                )
            number = names.index(text)
        elif text[:1] == "#" and text[1:].isdecimal():
            number = int(text[1:])
        if number is None:
            raise unknown("class in class_order", text, names)
        labels.append(number)
    if sorted(labels) != list(range(len(names))):
        raise UserError(f"class_order must list each of the {len(names)} classes exactly once, counting from 0.")
    return tuple(labels)


def augmentation(augment: str, preset: Mapping[str, Any]) -> dict[str, Any]:
    """The `crop` and `flip` that a named augmentation stands for."""
    named: dict[str, dict[str, Any]] = {
        "none": {"crop": 0, "flip": False},
        "crop-flip": {"crop": preset.get("crop") or USUAL_CROP, "flip": True},
        "strong": {"crop": 0, "flip": True},
    }
    return named.get(augment, {})


def check(s: Settings) -> None:
    def is_set(name: str) -> bool:
        return bool(getattr(s, name) != Settings.model_fields[name].default)

    if s.scenario != "blurry" and (is_set("disjoint_share") or is_set("blurry_share")):
        raise UserError("disjoint_share and blurry_share apply to --scenario blurry alone.")
    if s.order_seed is not None and s.class_order != "shuffled":
        raise UserError("order_seed shuffles the classes, so class_order cannot name an order too. Leave one out.")
    if is_set("eval_images") and not s.eval_every:
        raise UserError("eval_images applies to evaluations during training. Set eval_every too.")
    if s.steps_per_task and s.flops_per_task:
        raise UserError("steps_per_task and flops_per_task are two kinds of budget. Set only one of them.")
    fits = {"none": not (s.crop or s.flip), "crop-flip": s.crop and s.flip, "strong": not s.crop}
    if not fits.get(s.augment, True):
        raise UserError(f"augment={s.augment} contradicts crop={s.crop}, flip={str(s.flip).lower()}. Leave them out.")
