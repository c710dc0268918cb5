"""A user's own methods and shape filters. Only a file that the user gives is run, never one that a stored run names."""

import importlib
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from ccl.errors import UserError
from ccl.methods import METHODS
from ccl.methods.base import Method
from ccl.methods.fingerprint import digest, surroundings_of
from ccl.methods.params import declared
from ccl.methods.plugin_files import Plugin as Plugin
from ccl.methods.registry import NAME
from ccl.paths import expanded
from ccl.vision.shape import EDGE_FILTERS, OWN_FILTERS, Images, OwnFilter

AnyMethod = TypeVar("AnyMethod", bound=type[Method])
Filter = Callable[[Images], Images]

_loaded: dict[str, tuple[Plugin, list[type[Method]]]] = {}
_loading = threading.RLock()


def register(method: AnyMethod) -> AnyMethod:
    """Make a method available under its name. Use it as a decorator on the class."""
    METHODS.add(method)
    return method


def shape_filter(name: str) -> Callable[[Filter], Filter]:
    """Make a function from uint8 (N, H, W, C) to uint8 (N, H, W) available as shape_filter=`name`."""
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise UserError(
            'A shape filter needs a name of up to 40 letters, digits and hyphens: @ccl.shape_filter("mine").'
        )
    if name.lower() in (*EDGE_FILTERS, "rgb", "none", "true", "false"):
        raise UserError(f"'{name}' already means something as a shape filter. Give yours another name.")

    def add(function: Filter) -> Filter:
        OWN_FILTERS[name] = OwnFilter(function, digest(surroundings_of(function)[0]))
        declared.cache_clear()  # it is one more choice
        return function

    return add


def load(path: Path | str) -> list[type[Method]]:
    """Run a file, unless it is as it was the last time, and return the methods that it registers."""
    file = expanded(path).resolve()
    try:
        install(Plugin.read(file))
        return install(Plugin.read(file))  # if it has added to sys.path, more of its modules are found now
    except OSError as error:
        raise UserError(f"The plug-in '{path}' cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise UserError(f"The plug-in {file.name} is not UTF-8 text. Save it as a .py file in UTF-8.") from None
    except SyntaxError as error:
        raise UserError(f"{Path(error.filename or file).name}, line {error.lineno}: {error.msg}.") from None


def loaded() -> list[Plugin]:
    return [plugin for plugin, _ in _loaded.values()]


def reload() -> None:
    """Take in any edits to the files that were loaded."""
    for path in list(_loaded):
        load(path)


def file_of(name: str) -> str | None:
    """What to give --plugin for a method. None if it needs no file."""
    for path, (_, methods) in _loaded.items():
        if any(method.name == name for method in methods):
            return path
    return None if name in METHODS and METHODS[name] in METHODS.files else f"{name}.py"


def file_of_filter(name: object) -> str | None:
    if name in OWN_FILTERS:
        return OWN_FILTERS[str(name)].file or f"{name}.py"
    return None if name in (None, "rgb", *EDGE_FILTERS) else f"{name}.py"


def install(plugin: Plugin) -> list[type[Method]]:
    with _loading:
        earlier, own = _loaded.get(plugin.path, (None, []))
        if plugin == earlier:
            return own
        before, filters_before = dict(METHODS.added), dict(OWN_FILTERS)
        try:
            _run(plugin)
            methods = [method for name, method in METHODS.added.items() if method is not before.get(name)]
            filters = {name: one for name, one in OWN_FILTERS.items() if one is not filters_before.get(name)}
            if not (methods or filters):
                raise UserError(
                    f"{Path(plugin.path).name} registers no method or shape filter. "
                    'Put @ccl.register above a class, or @ccl.shape_filter("name") above a function.'
                )
            for name, one in filters_before.items():
                if name in filters and one.file not in (None, plugin.path):
                    raise UserError(f"Both {one.file} and {plugin.path} have a shape filter '{name}'. Rename one.")
            for path, (_, others) in _loaded.items():
                if path != plugin.path and (shared := {m.name for m in others} & {m.name for m in methods}):
                    raise UserError(f"Both {path} and {plugin.path} have a method '{min(shared)}'. Rename one.")
        except UserError:
            METHODS.added = before
            _set_filters(filters_before)
            raise
        # The text of a file, unlike its bytecode, is the same under every Python.
        version = digest("\n".join([*plugin.sources.values(), plugin.surroundings()[0]]))
        _set_filters(
            {name: one for name, one in filters_before.items() if one.file != plugin.path}
            | {name: OwnFilter(one.apply, version, plugin.path) for name, one in filters.items()}
        )
        METHODS.added = {name: method for name, method in METHODS.added.items() if method not in own}
        METHODS.files |= dict.fromkeys(methods, plugin)
        _loaded[plugin.path] = plugin, methods
        return methods


def describe_fault(error: BaseException) -> str | None:
    """An exception with the line of a user's method that it came from. None if it came from none."""
    own = {method.__module__ for method in METHODS.added.values()}
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__") in own or frame.f_globals.get("__ccl_plugin__"):
            return f"{Path(frame.f_code.co_filename).name}, line {line}: {type(error).__name__}: {error}"
    return None


@contextmanager
def explaining_faults() -> Iterator[None]:
    """A fault in a user's method is theirs to put right, so it becomes a message that names the line."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        if fault := describe_fault(error):
            raise UserError(f"The method failed in {fault}") from error
        raise


def _set_filters(filters: dict[str, OwnFilter]) -> None:
    OWN_FILTERS.update(filters)
    for name in OWN_FILTERS.keys() - filters.keys():
        del OWN_FILTERS[name]
    declared.cache_clear()


def _run(plugin: Plugin) -> None:
    """Python's cache of compiled files misses an edit within the same second, so it is not used."""
    importlib.invalidate_caches()
    for name in [name for name in list(sys.modules) if name.partition(".")[0] in plugin.packages]:
        del sys.modules[name]
    for path in (path for path in plugin.inputs if path.endswith(".py")):
        with suppress(OSError):
            Path(cache_from_source(path)).unlink()
    if (folder := str(Path(plugin.path).parent)) not in sys.path:
        sys.path.append(folder)
    sys.path.insert(0, folder)  # while it loads, another plug-in's package of the same name must not be found
    try:
        for path, source in plugin.sources.items():
            name = f"ccl_plugin_{Path(path).stem}" if path == plugin.path else Path(path).stem
            module = sys.modules[name] = ModuleType(name)
            vars(module).update(__file__=path, __ccl_plugin__=True)
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"The plug-in could not be loaded. {describe_fault(error) or error}") from error
    finally:
        sys.path.remove(folder)
