"""From what the user asked for to a complete, checked configuration."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ccl.data import catalog
from ccl.data.bundled import DEFAULT_TINT_STRENGTH
from ccl.data.own.reading import READER, READING_SETTINGS, Reading
from ccl.data.scenario import TITLES
from ccl.data.source import Source
from ccl.errors import UserError, unknown
from ccl.methods import METHODS, plugins
from ccl.methods.base import Method
from ccl.methods.params import declared
from ccl.methods.registry import stand_in
from ccl.networks.catalog import is_pretrained, pretrained
from ccl.settings import presets, protocol, transfer, tuned
from ccl.settings.fields import FIRST_SETTINGS, Settings
from ccl.shell import command_line

Model = TypeVar("Model", bound=BaseModel)

DEFAULT_TASKS = 5
MIN_LECTURE_STEPS = 120  # a task's steps on small own data, where a few epochs would teach nothing
DOTTED_THOUSANDS = re.compile(r"\d{1,3}(\.\d{3})+")
COMMAND_OPTIONS = (
    *("dataset", "method", "buffer_size", "seed", "scenario", "tasks", "preset"),
    *("backbone", "epochs", "train_per_class", "device", "threads"),
)


class RunConfig(Settings):
    """A run's settings, resolved from the defaults, then the preset, then the keywords given here.

    A method's parameters may be given in `params`, or as keywords of their own. Those that are not come from
    `ccl tune`, if it has seen these images: `tuned=False` turns that off, and `tuned=True` insists on it.
    """

    def __init__(self, **asked: Any) -> None:
        super().__init__(**dict(_resolve(asked)))

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> "RunConfig":
        """A configuration as it was saved. Today's presets and files play no part."""
        return cls.model_construct(**dict(_checked(Settings, values)))

    @property
    def method_type(self) -> type[Method]:
        """The method's class or, for a plug-in that is not loaded, a stand-in that can describe but not train."""
        return METHODS.get(self.method) or stand_in(self.method, self.buffer_size > 0)

    def essentials(self) -> dict[str, Any]:
        """The settings as JSON values, without the later ones that are at their defaults."""
        changed = self.model_dump(mode="json", exclude_defaults=True).keys()
        return self.model_dump(mode="json", include={*FIRST_SETTINGS, *changed})

    def flat(self) -> dict[str, Any]:
        """Settings and parameters side by side, as keywords."""
        return {**self.model_dump(exclude={"params"}), **self.params}

    def usual_switches(self) -> set[str]:
        """The method's switches and choices that are as it declares them, and so go without saying."""
        defaults = {key: about.default for key, about in declared(self.method_type.parameters_type).items()}
        return {k for k, value in self.params.items() if isinstance(value, bool | str) and value == defaults.get(k)}

    def command(self, for_sh: bool = False) -> str:
        """The shell command that repeats this run, whatever the presets become."""
        words, essential = ["ccl", "train"], {*self.essentials(), *self.params}
        if self.dataset not in catalog.SOURCES and self.reader != READER:
            essential.add("reader")
        if self.method not in METHODS.built_in and (file := plugins.file_of(self.method)):
            words += ["--plugin", file]
        for key, value in self.flat().items():
            if key not in essential:
                continue
            if key in COMMAND_OPTIONS and value is not None:
                words += [f"--{key.replace('_', '-')}", as_text(value)]
            elif value is not None or key == "train_per_class":
                words += ["--set", f"{key}={as_text(value)}"]
        return command_line(words, for_sh)


def as_text(value: Any) -> str:
    """A value as it is typed after --set, or in a URL."""
    if isinstance(value, tuple | list):
        return ",".join(f"#{label}" for label in value)  # a class order, by number
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def from_text(text: str) -> str | None:
    """Numbers and switches are left to validation, which knows each setting's type."""
    return None if text.strip().lower() in ("none", "null", "all") else text.strip()


def reading_from(texts: Mapping[str, str]) -> Reading:
    """The reading that typed settings ask for."""
    typed = {key: value for key, text in texts.items() if (value := from_text(text)) is not None}
    if texts.get("group", "").strip().lower() == "none":
        typed["group"] = "none"
    return _checked(Settings, {"reader": READER, **typed}).reading


def method_named(name: str) -> type[Method]:
    if name not in METHODS:
        raise UserError(f"{unknown('method', name, METHODS)} For a method of your own, give --plugin FILE.")
    if taken := METHODS[name].parameters_type.model_fields.keys() & Settings.model_fields.keys():
        raise UserError(f"'{min(taken)}' is a setting of every run. Give that parameter of {name} another name.")
    return METHODS[name]


def _resolve(keywords: dict[str, Any]) -> Settings:
    if not isinstance(given_params := keywords.pop("params", None) or {}, Mapping):
        raise UserError("params holds a method's parameters by name. Set each one by itself, as in lr=0.1.")
    asked = {**given_params, **keywords}
    fields = Settings.model_fields
    asked |= {key: "none" for key in ("augment", "group") if key in asked and asked[key] is None}  # typed "none"
    # None means "all" or "off" where a setting can be that, and "not given" elsewhere.
    asked = {k: v for k, v in asked.items() if v is not None or k not in fields or fields[k].default is None}
    asked["dataset"] = catalog.canonical(str(asked.get("dataset", fields["dataset"].default)))
    if asked["dataset"] in catalog.SOURCES:
        asked.pop("reader", None)
    else:
        asked.setdefault("reader", READER)
        if asked.get("labels") is not None:
            asked["labels"] = catalog.canonical_labels(asked["dataset"], str(asked["labels"]))
    asked = protocol.with_sizes_apart(asked)
    wants_tuned = asked.pop("tuned", None)
    order = asked.pop("class_order", "natural" if asked.get("order_seed") is None else "shuffled")
    if is_pretrained(backbone := str(asked.get("backbone", fields["backbone"].default))):
        pretrained(backbone)  # it explains a name that it does not know
    given = _checked(Settings, {key: value for key, value in asked.items() if key in fields})

    method = method_named(given.method)
    asked |= (resolved := transfer.resolve(given, method))
    given = given.model_copy(update=resolved)
    parameters = method.parameters_type.model_fields
    for key in asked.keys() - fields.keys() - parameters.keys():
        raise unknown(f"{method.title} setting", key, [*parameters, *(fields.keys() - {"params"}), "tuned"])

    source = catalog.describe(given.dataset, given.reading)
    possible = catalog.scenarios(source)
    served = [kind for kind in possible if kind in method.scenarios]
    scenario = given.scenario if "scenario" in asked else (served or possible)[0]
    if scenario not in possible:
        raise UserError(f"{source.title} cannot be cut for {TITLES[scenario]}. Use --scenario {' or '.join(possible)}.")
    if scenario not in served:
        remedy = f"Use --scenario {' or '.join(served)}." if served else "Choose another method or dataset."
        raise UserError(f"{method.title} cannot do {TITLES[scenario]}: {method.limitation}. {remedy}")

    if given.task_classes:
        asked |= protocol.task_sizes(given.task_classes, source, scenario, given.tasks if "tasks" in asked else None)

    case = presets.Case.of(source, scenario, method.name, given.buffer_size, asked.get("backbone"))
    case = replace(case, transfer=given.transfer.use if given.transfer else None)
    natural_tasks = source.domains if scenario == "domain" else 0
    tasks = natural_tasks or (DEFAULT_TASKS if source.shift else min(DEFAULT_TASKS, source.classes // 2))
    shared_outputs = scenario == "domain" and not (source.domains or source.shift)
    outputs = source.classes // (given.tasks if "tasks" in asked else tasks) if shared_outputs else source.classes
    preset = presets.values(given.preset, replace(case, dataset=source.like or source.name), outputs)
    values = {
        "tasks": tasks,
        "tint_strength": DEFAULT_TINT_STRENGTH if source.name == "fashion-colour" else None,
        **preset,
        # A mirror turns a left arrow into a right one, and a b into a d.
        **({} if source.name in catalog.SOURCES else {"flip": False}),
        **({"crop": 0, "flip": False} if given.head else {}),
        **protocol.augmentation(given.augment, preset),
        **asked,
        "scenario": scenario,
        "class_order": _class_order(order, given),
    }
    if not method.buffer_use:
        values["buffer_size"] = 0
    params = _parameters(method, {key: value for key, value in values.items() if key in parameters}, asked)
    settings = _checked(Settings, {key: value for key, value in values.items() if key in fields} | {"params": params})
    if found := tuned.values(wants_tuned, settings, source):
        values |= {key: value for key, value in found.items() if key not in asked}
        params = _parameters(method, {key: value for key, value in values.items() if key in parameters}, asked)
        settings = settings.model_copy(update={"params": params})
    if reason := method.refused_backbones.get(settings.backbone):
        raise UserError(f"{method.title} cannot use the backbone {settings.backbone}: {reason}. Choose another.")
    protocol.check(settings)
    transfer.check(settings)
    _check_against_data(settings, source)
    is_slow = settings.pretrained and not settings.head
    if source.name not in catalog.SOURCES and settings.preset == "lecture" and "epochs" not in asked and not is_slow:
        return settings.model_copy(update={"epochs": _enough_epochs(settings, source)})
    return settings


def _parameters(method: type[Method], values: dict[str, Any], asked: Mapping[str, Any]) -> dict[str, Any]:
    defaults = method.parameters_type().model_dump()
    for first, second in method.parameters_type.ALTERNATIVES:
        chosen = [name for name in (first, second) if asked.get(name) is not None]
        if len(chosen) == 2:
            raise UserError(f"'{first}' and '{second}' say the same thing in two ways. Set only one of them.")
        if chosen == [first]:
            values[second] = None
        elif values.get(second) is not None:
            values[first] = None
        elif values.get(first, defaults[first]) is None:
            raise UserError(f"Set one of '{first}' and '{second}'.")
    return _checked(method.parameters_type, values).stated()


def _class_order(order: Any, given: Settings) -> str | tuple[int, ...]:
    if order in ("natural", "shuffled"):
        return str(order)
    names = catalog.load(given.dataset, given.reading).classes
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


def _check_against_data(settings: Settings, source: Source) -> None:
    if settings.tasks > (most := catalog.max_tasks(source, settings.scenario)):
        raise UserError(f"{source.title} gives at most {most} tasks in {TITLES[settings.scenario]}. Lower --tasks.")
    if (settings.tint_strength is not None) != (source.name == "fashion-colour"):
        raise UserError("tint_strength is a number from 0 to 1 on fashion-colour, and applies to no other dataset.")
    for key in READING_SETTINGS:
        if source.name in catalog.SOURCES and getattr(settings.reading, key) != Settings.model_fields[key].default:
            raise UserError(f"{key} applies to your own images, not to {source.title}.")
    if settings.class_order != "natural" and settings.scenario == "domain" and (source.domains or source.shift):
        raise UserError("class_order and order_seed do not apply here, because every task has all the classes.")


def _enough_epochs(settings: Settings, source: Source) -> int:
    images = min(len(source.load().train), source.classes * (settings.train_per_class or math.inf))
    steps_per_epoch = max(images // settings.tasks // settings.batch_size, 1)
    return max(settings.epochs, math.ceil(MIN_LECTURE_STEPS / steps_per_epoch))


def _checked(model: type[Model], values: Mapping[str, Any]) -> Model:
    for key, about in declared(model).items():
        if isinstance(values.get(key), bool) and about.type != "boolean":  # it would be read as 0 or 1
            raise UserError(f"{key} cannot be {values[key]}. It is not a switch.")
        if about.type == "integer" and isinstance(text := values.get(key), str) and DOTTED_THOUSANDS.fullmatch(text):
            raise UserError(f"{key} cannot be {text}: the point may or may not mark thousands. Write digits alone.")
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        rule = problem["msg"].replace("Input", "It", 1)
        if not problem["loc"]:  # a check that a plug-in makes on its parameters together
            raise UserError(problem["msg"]) from None
        raise UserError(f"{problem['loc'][0]} cannot be {problem['input']!r}. {rule}.") from None
