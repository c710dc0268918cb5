"""From what the user asked for to complete, checked settings. The images are looked at once."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from ccl.data import catalog, subsets
from ccl.data.bundled import DEFAULT_TINT_STRENGTH
from ccl.data.own.reading import Reading
from ccl.data.public import DOWNLOADS
from ccl.data.scenario import TITLES, Kind
from ccl.data.source import Source
from ccl.errors import UserError, unknown
from ccl.methods import METHODS
from ccl.methods.base import Method
from ccl.methods.ccl import CCL
from ccl.methods.params import declared
from ccl.networks import catalog as backbones
from ccl.settings import presets, pretrained, protocol, tuned
from ccl.settings.fields import Settings, from_text, with_role
from ccl.vision.shape import require_filter

Model = TypeVar("Model", bound=BaseModel)

DEFAULT_TASKS = 5
MIN_LECTURE_STEPS = 120  # a task's steps on small own data, where a few epochs would teach nothing
# A buffer that holds most of the images makes any replay method JOINT.
BUFFER_SHARE, BUFFER_PER_CLASS = 0.1, 2
DOTTED_THOUSANDS = re.compile(r"\d{1,3}(\.\d{3})+")
FIELDS = Settings.model_fields
RULES = {
    "int_parsing": "Write a whole number, in digits alone",
    "float_parsing": "Write a number such as 0.5 or 1e-3, with no commas",
}


def resolve(keywords: Mapping[str, Any]) -> Settings:
    """Defaults, then the preset, then what suits the images, then tuned values, then what was asked for."""
    asked = _tidied(keywords)
    if parent := asked.get("parent"):
        raise UserError(f"To go on from a run, use: ccl learn {parent} PATH")
    wants_tuned = asked.pop("tuned", None)
    order = asked.pop("class_order", "natural" if asked.get("order_seed") is None else "shuffled")
    given = checked(Settings, {key: value for key, value in asked.items() if key in FIELDS})
    method = method_named(given.method)
    asked |= (use := pretrained.resolve(given, method))
    given = given.model_copy(update=use)
    parameters = method.parameters_type.model_fields
    for key in asked.keys() - FIELDS.keys() - parameters.keys():
        raise unknown(f"{method.title} setting", key, [*parameters, *(FIELDS.keys() - {"params", "parent"}), "tuned"])

    source = catalog.describe(given.dataset, given.reading)
    scenario = asked["scenario"] = _scenario(asked.get("scenario"), method, source)
    if given.task_classes:
        asked |= protocol.task_sizes(given.task_classes, source, scenario, given.tasks if "tasks" in asked else None)
    values = _defaults(given, asked, source) | asked | {"class_order": protocol.class_order(order, source)}
    settings = checked(Settings, {key: value for key, value in values.items() if key in FIELDS})
    settings = settings.model_copy(update=_suited(settings, asked, source, method))
    settings = settings.model_copy(update={"params": _parameters(method, values, asked)})
    if found := tuned.values(wants_tuned, settings, source, asked):
        settings = settings.model_copy(update={"params": _parameters(method, {**values, **found, **asked}, asked)})

    if reason := method.refused_backbones.get(settings.backbone):
        raise UserError(f"{method.title} cannot use the backbone {settings.backbone}: {reason}. Choose another.")
    protocol.check(settings)
    pretrained.check(settings)
    _check_against_data(settings, source)
    return settings


def reading_from(texts: Mapping[str, str]) -> Reading:
    """The reading that typed settings ask for."""
    typed = {key: value for key, text in texts.items() if (value := from_text(text)) is not None}
    if texts.get("group", "").strip().lower() == "none":
        typed["group"] = "none"
    return checked(Settings, typed).reading


def method_named(name: str) -> type[Method]:
    if name not in METHODS:
        raise UserError(f"{unknown('method', name, METHODS)} For a method of your own, give --plugin FILE.")
    if taken := METHODS[name].parameters_type.model_fields.keys() & FIELDS.keys():
        raise UserError(f"'{min(taken)}' is a setting of every run. Give that parameter of {name} another name.")
    return METHODS[name]


def _tidied(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords side by side, with paths made absolute, and without those that say nothing."""
    if not isinstance(params := keywords.get("params") or {}, Mapping):
        raise UserError("params holds a method's parameters by name. Set each one by itself, as in lr=0.1.")
    asked = {**params, **{key: value for key, value in keywords.items() if key != "params"}}
    asked |= {key: "none" for key in ("augment", "group") if key in asked and asked[key] is None}  # typed "none"
    # None means "all" or "off" where a setting can be that, and "not given" elsewhere.
    asked = {k: v for k, v in asked.items() if v is not None or k not in FIELDS or FIELDS[k].default is None}
    asked["dataset"] = catalog.canonical(str(asked.get("dataset", FIELDS["dataset"].default)))
    if asked["dataset"] not in catalog.SOURCES and asked.get("labels") is not None:
        asked["labels"] = catalog.canonical_labels(asked["dataset"], str(asked["labels"]))
    if backbones.is_pretrained(backbone := str(asked.get("backbone", FIELDS["backbone"].default))):
        backbones.pretrained(backbone)  # it explains a name that it does not know
    return protocol.with_sizes_apart(asked)


def _scenario(asked: Kind | None, method: type[Method], source: Source) -> Kind:
    possible = catalog.scenarios(source)
    served = [kind for kind in possible if kind in method.scenarios]
    scenario = asked or (served or possible)[0]
    if scenario not in possible:
        raise UserError(f"{source.title} cannot be cut for {TITLES[scenario]}. Use --scenario {' or '.join(possible)}.")
    if scenario not in served:
        remedy = f"Use --scenario {' or '.join(served)}." if served else "Choose another method or dataset."
        raise UserError(f"{method.title} cannot do {TITLES[scenario]}: {method.limitation}. {remedy}")
    return scenario


def _defaults(given: Settings, asked: Mapping[str, Any], source: Source) -> dict[str, Any]:
    """The preset's values for this dataset and method."""
    scenario = asked["scenario"]
    tasks = _default_tasks(source, scenario)
    shares_outputs = scenario == "domain" and not (source.domains or source.shift)
    outputs = source.classes // (given.tasks if "tasks" in asked else tasks) if shares_outputs else source.classes
    case = presets.Case.of(source, scenario, given.method, given.buffer_size, asked.get("backbone"))
    case = replace(case, dataset=source.like or source.name, transfer=given.transfer.use if given.transfer else None)
    preset = presets.values(given.preset, case, outputs)
    return {
        "tasks": tasks,
        "tint_strength": DEFAULT_TINT_STRENGTH if source.name == "fashion-colour" else None,
        **preset,
        # Own images are all trained on. A mirror would turn a left arrow into a right one, and a b into a d.
        **({} if source.name in catalog.SOURCES else {"train_per_class": None, "flip": False}),
        **({"crop": 0, "flip": False} if given.head else {}),
        **protocol.augmentation(given.augment, preset),
    }


def _default_tasks(source: Source, scenario: Kind) -> int:
    """Two classes a task, but two tasks at least, since nothing is forgotten in one."""
    if source.shift or (scenario == "domain" and source.domains):
        return source.domains or DEFAULT_TASKS
    return min(max(source.classes // 2, 2), DEFAULT_TASKS, catalog.max_tasks(source, scenario))


def _suited(settings: Settings, asked: Mapping[str, Any], source: Source, method: type[Method]) -> dict[str, int]:
    """The preset's buffer and epochs, made to suit the number of training images."""
    images, suited = _training_images(settings, source), {}
    if not method.buffer_use:
        suited["buffer_size"] = 0
    elif "buffer_size" not in asked:
        most = max(BUFFER_SHARE * images, BUFFER_PER_CLASS * source.classes)
        suited["buffer_size"] = int(min(settings.buffer_size, most))
    is_slow = settings.pretrained and not settings.head
    if source.name not in catalog.SOURCES and settings.preset == "lecture" and "epochs" not in asked and not is_slow:
        steps_per_epoch = max(images // settings.tasks // settings.batch_size, 1)
        suited["epochs"] = max(settings.epochs, math.ceil(MIN_LECTURE_STEPS / steps_per_epoch))
    return suited


def _training_images(settings: Settings, source: Source) -> int:
    """A download need not be here yet. Its classes are large, so only `train_per_class` makes them small."""
    if source.name in DOWNLOADS:
        size = settings.train_per_class or 10**6
        return int((np.geomspace(1, 1 / settings.imbalance, source.classes) * size).sum() + 1e-6)
    data = catalog.load(source.name) if source.name in catalog.SOURCES else source.load()
    return len(subsets.training_rows(data, settings.train_per_class, settings.imbalance))


def _parameters(method: type[Method], values: Mapping[str, Any], asked: Mapping[str, Any]) -> dict[str, Any]:
    defaults = method.parameters_type().model_dump()
    values = {key: value for key, value in values.items() if key in defaults}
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
    if issubclass(method, CCL):
        require_filter(values.get("shape_filter"))
    return checked(method.parameters_type, values).stated()


def _check_against_data(settings: Settings, source: Source) -> None:
    if settings.tasks > (most := catalog.max_tasks(source, settings.scenario)):
        raise UserError(f"{source.title} gives at most {most} tasks in {TITLES[settings.scenario]}. Lower --tasks.")
    if (settings.tint_strength is not None) != (source.name == "fashion-colour"):
        raise UserError("tint_strength is a number from 0 to 1 on fashion-colour, and applies to no other dataset.")
    for key in ("image_size", *with_role("reading")):
        if source.name in catalog.SOURCES and getattr(settings.reading, key) != FIELDS[key].default:
            raise UserError(f"{key} applies to your own images, not to {source.title}.")
    if settings.class_order != "natural" and settings.scenario == "domain" and (source.domains or source.shift):
        raise UserError("class_order and order_seed do not apply here, because every task has all the classes.")


def checked(model: type[Model], values: Mapping[str, Any]) -> Model:
    for key, about in declared(model).items():
        if isinstance(values.get(key), bool) and about.type != "boolean":  # it would be read as 0 or 1
            raise UserError(f"{key} cannot be {values[key]}. It is not a switch.")
        if about.type == "integer" and isinstance(text := values.get(key), str) and DOTTED_THOUSANDS.fullmatch(text):
            raise UserError(f"{key} cannot be {text}: the point may or may not mark thousands. Write digits alone.")
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        rule = RULES.get(problem["type"]) or problem["msg"].replace("Input", "It", 1)
        if not problem["loc"]:  # a check that a plug-in makes on its parameters together
            raise UserError(problem["msg"]) from None
        raise UserError(f"{problem['loc'][0]} cannot be {problem['input']!r}. {rule}.") from None
