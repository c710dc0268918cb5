"""A sweep's plan: from a TOML file to checked configurations."""

import itertools
import json
import math
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from ccl.data import catalog
from ccl.errors import UserError, unknown
from ccl.methods import METHODS, plugins
from ccl.methods.base import Method
from ccl.paths import expanded
from ccl.research.layout import PLAIN, TableSpec
from ccl.settings.config import RunConfig
from ccl.settings.fields import Settings, as_text, from_text, with_role
from ccl.settings.resolve import DOTTED_THOUSANDS, method_named

MAX_RUNS = 1000
SETTINGS = [*(key for key in Settings.model_fields if key != "params"), "tuned"]
SECTIONS = ("select", "plugins", "runs", "table")  # the keys that are no settings
REPEATS = with_role("repeat")
BACKSLASHES = "Between double quotes a backslash is an escape: write paths with / or between single quotes."

Axes = dict[str, list[Any]]


@dataclass(frozen=True)
class Plan:
    configs: list[RunConfig]
    select: tuple[str, ...] = ()  # the keys whose values are chosen on validation data
    compared: tuple[str, ...] = ()  # the plan's other keys: each combination of them has a winner of its own
    layout: TableSpec = PLAIN


def read(path: Path) -> Plan:
    try:
        content = path.read_bytes()
        text = content.decode(json.detect_encoding(content))  # Windows PowerShell writes UTF-16
        document = tomllib.loads(text, parse_float=_number)
    except OSError as error:
        raise UserError(f"The plan '{path}' cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path.name} is not Unicode text; it may be ANSI. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = BACKSLASHES if "\\" in text else 'Lines look like: method = ["er", "ccl"], in a UTF-8 file.'
        raise UserError(f"{path.name} is not valid TOML: {error}. {hint}") from None
    if not document:
        raise UserError(f'{path.name} holds no settings. Lines look like: method = ["er", "ccl"]')
    return expand(document, path.resolve().parent)


def _number(text: str) -> float | str:
    """1.000 stays as it was typed, so that a setting that counts can refuse it."""
    return text if DOTTED_THOUSANDS.fullmatch(text) else float(text)


def expand(document: Mapping[str, Any], folder: Path) -> Plan:
    """Every combination of the listed values, once. Relative paths start from `folder`."""
    files = document.get("plugins", [])
    for file in files if isinstance(files, list) else [files]:
        plugins.load(_path(str(file), folder))
    shared = _axes({key: value for key, value in document.items() if key not in SECTIONS})
    blocks = [_located(shared | _axes(block), folder) for block in _blocks(document.get("runs", [{}]))]
    _check_keys(shared, [method for block in blocks for method in _methods(block)])
    for block in blocks:
        _check_keys([key for key in block if key not in shared], _methods(block))

    grids = [_grid(method, block) for block in blocks for method in _methods(block)]
    if (count := sum(math.prod(map(len, grid.values())) for grid in grids)) > MAX_RUNS:
        raise UserError(f"The plan asks for {count:,} runs; the limit is {MAX_RUNS:,}. Shorten its lists or split it.")
    configs = list({config.model_dump_json(): config for grid in grids for config in _combinations(grid)}.values())

    axes: Axes = {}  # each key's longest list
    for key, values in (item for block in blocks for item in block.items() if item[0] != "method"):
        axes[key] = max(axes.get(key, []), values, key=len)
    select = _selected(document.get("select", False), axes)
    compared = ["method", *(key for key in axes if key not in (*select, *REPEATS))]
    compared += ["task_classes"] if "tasks" in axes else []
    layout = _layout(document.get("table", {}), asked=tuple(axes))
    layout.check(keys_of(configs))
    return Plan(configs, select, tuple(compared), layout)


def keys_of(configs: Iterable[RunConfig]) -> list[str]:
    """Every setting, and the parameters of these runs' methods."""
    parameters = (key for config in configs for key in config.method_type.parameters_type.model_fields)
    return list(dict.fromkeys([*SETTINGS, *parameters]))


def _blocks(runs: Any) -> list[dict[str, Any]]:
    if not (runs and isinstance(runs, list) and all(isinstance(block, dict) for block in runs)):
        raise UserError('In a plan, write [[runs]] with double brackets, and under it lines such as method = "er".')
    for key in (key for block in runs for key in block if key in SECTIONS):
        raise UserError(f"'{key}' belongs above the first [[runs]] in the plan. Move it up.")
    return runs


def _methods(axes: Axes) -> list[type[Method]]:
    return [method_named(str(name)) for name in axes.get("method", [Settings.model_fields["method"].default])]


def _check_keys(keys: Iterable[str], methods: Sequence[type[Method]]) -> None:
    parameters = list(dict.fromkeys(key for method in methods for key in method.parameters_type.model_fields))
    for key in keys:
        if key not in (*SETTINGS, *parameters):
            if owners := [name for name, method in METHODS.items() if key in method.parameters_type.model_fields]:
                raise UserError(
                    f"No method in the plan has '{key}' where it is given. It belongs to: {', '.join(owners)}."
                )
            raise unknown("key in the plan", key, [*SETTINGS, *parameters, "set", *SECTIONS])


def _located(axes: Axes, folder: Path) -> Axes:
    finders = {"dataset": _dataset, "labels": _labels}
    return axes | {
        key: [None if name is None else find(str(name), folder) for name in axes[key]]
        for key, find in finders.items()
        if key in axes
    }


def _grid(method: type[Method], axes: Axes) -> Axes:
    own = {*SETTINGS, *method.parameters_type.model_fields} - (set() if method.buffer_use else {"buffer_size"})
    return {"method": [method.name]} | {key: axes[key] for key in axes if key in own - {"method"}}


def _layout(table: Any, asked: tuple[str, ...]) -> TableSpec:
    if not isinstance(table, dict):
        raise UserError('In a plan, write [table], and under it lines such as columns = ["buffer_size"].')
    for key in table.keys() - {"rows", "columns", "metrics"}:
        raise UserError(f"[table] takes rows, columns and metrics, not '{key}'. The plan's settings go above it.")
    texts = {key: ",".join(map(str, names)) if isinstance(names, list) else str(names) for key, names in table.items()}
    return TableSpec(asked=asked).changed(**texts)


def _axes(document: Mapping[str, Any]) -> Axes:
    extra = document.get("set", {})
    if not isinstance(extra, dict):
        raise UserError("In a plan, 'set' is a table: write [set], and under it lines such as lr = [0.03, 0.1].")
    axes: Axes = {}
    for key, given in (*(item for item in document.items() if item[0] != "set"), *extra.items()):
        if key in axes:
            raise UserError(f"The plan gives '{key}' twice. Keep one.")
        if isinstance(given, dict):
            raise UserError(f"The plan has a table [{key}], but it knows only [set], [table] and [[runs]].")
        if given == []:
            raise UserError(f"The list for '{key}' is empty. Give a value, or leave the key out.")
        if key in SECTIONS:
            raise UserError(f"'{key}' belongs above [set] in the plan. Move it up.")
        if key in ("tasks", "task_classes") and _look_like_sizes(key, given):
            raise UserError(f'{key} = {given} would be one run for each number. For sizes, write {key} = "4,2,2,2".')
        values = given if isinstance(given, list) and not _is_one_order(key, given) else [given]
        values = [from_text(value) if isinstance(value, str) and key != "dataset" else value for value in values]
        axes[key] = list({repr(value): value for value in values}.values())
    return axes


def _look_like_sizes(key: str, given: Any) -> bool:
    numbers = isinstance(given, list) and all(isinstance(entry, int) for entry in given)
    return numbers and (key == "task_classes" or len(set(given)) < len(given))


def _is_one_order(key: str, entries: list[Any]) -> bool:
    """A list of classes is one class order, not a list of them."""
    orders = (isinstance(e, list) or e in ("natural", "shuffled") or "," in str(e) for e in entries)
    return key == "class_order" and not any(orders)


def _path(name: str, folder: Path) -> Path:
    if any(character < " " for character in name):  # "data\new" is valid TOML, with a line break in it
        raise UserError(f"The path {name!r} has a control character. {BACKSLASHES}")
    return folder / expanded(name.replace("\\", "/"))


def _labels(name: str, folder: Path) -> str:
    """A table that does not lie beside the plan is looked for inside the dataset."""
    return str(path) if (path := _path(name, folder)).is_file() else name


def _dataset(name: str, folder: Path) -> str:
    if name in catalog.SOURCES:
        return name
    written, path = PureWindowsPath(name), _path(name, folder)
    if name and path.exists():
        return str(path)
    if written.name == name and not written.suffix:
        raise UserError(f"{unknown('dataset', name, catalog.SOURCES)} Or give a path, starting from {folder}.")
    raise UserError(f"There is no dataset at '{name}'. A relative path starts from the plan's folder, {folder}.")


def _combinations(grid: Axes) -> Iterator[RunConfig]:
    for values in itertools.product(*grid.values()):
        asked = dict(zip(grid, values, strict=True))
        try:
            yield RunConfig(**asked)
        except UserError as error:
            where = ", ".join(f"{key}={as_text(value)}" for key, value in asked.items())
            raise UserError(f"{error} (In the plan's run with {where}.)") from None


def _selected(select: Any, axes: Axes) -> tuple[str, ...]:
    if select is False:
        return ()
    if "split" in axes:
        raise UserError("With 'select', the sweep chooses the split itself. Leave 'split' out.")
    choices = [key for key in axes if key not in (*REPEATS, "dataset", "scenario", "tasks") and len(axes[key]) > 1]
    keys = [key for key in choices if key not in SETTINGS] if select is True else select
    keys = keys if isinstance(keys, list) else [keys]
    if not keys or not choices:
        raise UserError("'select' has nothing to choose between. List several values, such as lr = [0.03, 0.1].")
    for key in keys:
        if key not in choices:
            raise unknown("key to select", str(key), choices)
    return tuple(keys)
