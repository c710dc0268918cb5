"""What a user's method depends on, so that no run is reused after an edit.

A revision has four parts:

- the method's own code, without which its weights cannot be questioned;
- its inputs: the modules, files and variables that it reads, without which a run cannot go on;
- its scratch: what it may also change as it trains, such as a cache. That only decides whether a run is reused;
- the version of the run's shape filter, if that is the user's own.

What it only writes to, such as a log, is in none of them.
"""

# ruff: noqa: PTH111, PTH112, PTH113  # unlike pathlib, os.path raises nothing for a text that is no file name

import copyreg
import dis
import hashlib
import os
import random
import re
import sys
import sysconfig
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import BaseModel

PART = 2**48
LIBRARIES = (*(Path(sysconfig.get_path(kind)).resolve() for kind in ("stdlib", "purelib")), Path(__file__).parents[1])
LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_FAST", "LOAD_ATTR", "LOAD_METHOD")
ADDS = {"append", "extend", "add", "insert", "clear", "update", "setdefault", "write", "add_scalar", "log", "info"}
ENDS_ARGUMENT = ("CALL", "PRECALL", "KW_NAMES", "LOAD_CONST")
WRITING_MODES = {"w", "a", "wb", "ab", "wt", "at", "w+", "a+"}
WRITES = {"write_text", "write_bytes", "save", "savez", "savetxt", "savefig"}
WRITES |= {"to_csv", "dump", "mkdir", "makedirs", "unlink", "FileHandler", "basicConfig"}
BUILDS_PATHS = {"Path", "pathlib", "os", "path", "join", "dirname", "abspath", "parent", "resolve", "with_name"}
BUILDS_PATHS |= {"with_suffix", "__file__", "str"}
LISTS = {"glob", "rglob", "iterdir", "listdir", "scandir"}
SMALL_FILE = 1 << 20


class Revision(NamedTuple):
    """Each part is a digest, or 0 where nothing is known of it."""

    code: int
    inputs: int = 0
    scratch: int = 0
    shape_filter: int = 0

    @staticmethod
    def of(number: int) -> "Revision":
        return Revision(*(number // PART**place % PART for place in range(4)))

    def __int__(self) -> int:
        return self.code + PART * (self.inputs + PART * (self.scratch % 2**16 + PART * self.shape_filter))


def digest(text: str) -> int:
    return int(hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12], 16) if text else 0


def file_digest(path: Path) -> str:
    stat = path.stat()
    if stat.st_size <= SMALL_FILE:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    return _large_file_digest(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


@lru_cache(maxsize=256)
def _large_file_digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_library(file: Path | str) -> bool:
    path = Path(file).resolve()
    return "site-packages" in path.parts or any(path.is_relative_to(folder) for folder in LIBRARIES)


class Usage:
    """Which variables and files some code reads, and which it writes, judged from its bytecode."""

    def __init__(self, codes: Iterable[CodeType]) -> None:
        self.steps = [(number, step) for number, code in enumerate(codes) for step in _instructions(code)]
        self.names, self.texts = _names(step for _, step in self.steps), _texts(step for _, step in self.steps)
        self.read, self.changed = set[str](), set[str]()
        # All links of a chain such as `LOG[task].append(loss)` start at one place in the source.
        for chain in self._grouped(by_column=True):
            names, kinds = _names(chain), {step.opname for step in chain}
            adds = bool(names & ADDS) and "POP_TOP" in kinds
            if adds or kinds & {"STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR", "STORE_SUBSCR", "DELETE_SUBSCR"}:
                self.changed |= names | _stored(chain)
            else:
                self.read |= names
                self.changed |= names if names & {"pop", "popleft", "setdefault", "next"} else set()

    def _grouped(self, by_column: bool) -> Iterable[list[dis.Instruction]]:
        groups = defaultdict(list)
        for number, step in self.steps:
            if step.positions:
                groups[number, step.positions.lineno, by_column and step.positions.col_offset].append(step)
        return groups.values()

    def files(self, folders: Iterable[Path], paths: Mapping[str, set[str]]) -> tuple[set[Path], set[Path]]:
        """The files that are inputs, and those that are scratch. `paths` has the texts that variables hold."""
        held, read, written = defaultdict[str, set[str]](set, paths), set[str](), set[str]()
        uses = []
        for line in self._grouped(by_column=False):
            names, texts = _names(line), _texts(line)
            arguments = _texts(step for step, then in pairwise(line) if then.opname.startswith(ENDS_ARGUMENT))
            calls = any(step.opname.startswith("CALL") for step in line)
            if _stored(line) and (not calls or names - held.keys() - {"self"} <= BUILDS_PATHS):
                for name in _stored(line):
                    held[name] = held[name].union(texts, *(held.get(other, ()) for other in names))
            else:
                uses.append((names, texts, names & WRITES or ("open" in names and arguments & WRITING_MODES)))
        for names, texts, writes in uses:
            (written if writes else read).update(texts, *(held.get(name, ()) for name in names))
        texts = self.texts.union(*paths.values()) - (written - read)
        places = {*folders, Path.cwd()}
        for _ in range(2):  # as in HERE / "data" / "priors" / "a.npy"
            below = {path for path in _named(places, texts) if os.path.isdir(path)}
            places |= below
        named = _named(places, texts)
        # A name that is put together at run time, or found in a listing, can only be guessed.
        endings = tuple(end for text in texts if "." in (end := re.split(r"[*/]", text)[-1])[:-1])
        listed = {path for place in places - {Path.cwd()} | {*folders} for path in _listing(place)}
        named |= {path for path in listed if path.name.endswith(endings)}
        named |= {path for path in listed if path.parent in below and self.names & LISTS}
        found = {path for path in named if os.path.isfile(path) and os.access(path, os.R_OK)}
        outputs = tuple(text for text in written if "." in text[:-1])
        scratch = {path for path in found if str(path).endswith(outputs)}
        return found - scratch, scratch

    def environment(self) -> list[tuple[str, str]]:
        names = self.texts if self.names & {"environ", "getenv"} else set()
        return sorted((name, value) for name, value in os.environ.items() if name in names)


def _names(steps: Iterable[dis.Instruction]) -> set[str]:
    return {step.argval for step in steps if step.opname in LOADS}


def _stored(steps: Iterable[dis.Instruction]) -> set[str]:
    return {step.argval for step in steps if step.opname.startswith("STORE_") and isinstance(step.argval, str)}


def _texts(steps: Iterable[dis.Instruction]) -> set[str]:
    constants = [step.argval for step in steps if step.opname == "LOAD_CONST"]
    items = [item for constant in constants for item in (constant if isinstance(constant, tuple) else [constant])]
    return {item for item in items if isinstance(item, str) and item.strip("./~ ") and item.isprintable()}


def _named(folders: Iterable[Path], texts: Iterable[str]) -> set[Path]:
    names = {name for text in texts for name in (os.path.expanduser(text), text.lstrip("/"))}
    return {Path(os.path.normpath(folder / name)) for folder in folders for name in names}


def _listing(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def surroundings_of(method: Callable[..., object]) -> tuple[str, str]:
    """The inputs and the scratch of a method that has no file of its own, as in a notebook."""
    walk = _Walk(method)
    usage, inputs, scratch = Usage(walk.codes), list[str](), list[str]()
    for name, value, text in walk.variables:
        if isinstance(value, type | FunctionType | ModuleType) or not (name in usage.changed or _drifts(value)):
            inputs.append(f"{name} {text}")
        elif name in usage.read:
            scratch.append(f"{name} {text}")
    for part, files in zip((inputs, scratch), usage.files(walk.folders, walk.paths), strict=True):
        part += sorted(f"{file.name} {file_digest(file)}" for file in files)
    return "\n".join([*inputs, *map(str, usage.environment())]), "\n".join(scratch)


def changed_variables(method: type) -> list[Any]:
    """The values of the globals and closures that a method's code adds to or assigns."""
    walk = _Walk(method)
    changed = Usage(walk.codes).changed
    return [value for name, value, _ in walk.variables if name in changed and not callable(value)]


def _drifts(value: Any) -> bool:
    """Whether merely using it changes it."""
    generators = (np.random.Generator, np.random.RandomState, random.Random, torch.Generator, Iterator)
    is_counting = isinstance(value, torch.nn.Module) and value.training and any(True for _ in value.buffers())
    return is_counting or isinstance(value, generators)


class _Walk:
    """Digests every variable that a class can reach through its author's code. Libraries count by name."""

    def __init__(self, method: Callable[..., object]) -> None:
        self.root, self.seen = method.__module__, dict[int, Any]()
        self.codes, self.folders, self.paths = list[CodeType](), set[Path](), defaultdict[str, set[str]](set)
        self.variables: list[tuple[str, Any, str]] = []
        self.waiting = deque[tuple[str, Any]]([("", method)])
        while self.waiting:
            self.name, value = self.waiting.popleft()
            self.variables.append((self.name, value, self.text(value, ())))

    def is_own(self, module: str | None) -> bool:
        top = (module or "").partition(".")[0]
        file = getattr(sys.modules.get(top), "__file__", None)
        return module == self.root or not (top in sys.stdlib_module_names or (file and is_library(file)))

    def text(self, value: Any, within: tuple[int, ...]) -> str:
        if isinstance(value, str | Path) and len(str(value)) < 1000 and "\0" not in str(value):
            self.paths[self.name] |= {str(value)} - {"", ".", "/"}
        if value is None or value is ... or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if id(value) in within:
            return f"up {within.index(id(value))}"
        parts = " ".join(self.text(part, (*within, id(value))) for part in self.parts(value))
        return hashlib.sha256(f"{type(value).__name__} {parts}".encode(errors="replace")).hexdigest()

    def parts(self, value: Any) -> Iterable[Any]:
        if isinstance(value, torch.Tensor):
            dense = value.detach().cpu().to_dense().contiguous()
            return str(dense.dtype), tuple(dense.shape), dense.flatten().view(torch.uint8).numpy()
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return str(value.dtype), value.shape, value.tobytes()
        if isinstance(value, bytes | bytearray):
            return [hashlib.sha256(value).hexdigest()]
        if isinstance(value, set | frozenset):
            return sorted(self.text(item, ()) for item in value)
        if type(value) in (list, tuple):
            return value
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, value.co_consts
        if isinstance(value, property | cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        if isinstance(value, type | FunctionType | ModuleType):
            if id(value) not in self.seen:
                self.seen[id(value)] = value
                self.waiting += self.members(value)
            return [value.__name__ if isinstance(value, ModuleType) else value.__qualname__]
        with suppress(Exception):  # as pickle would take it apart; a lock or an open file has no parts
            if callable(value) or isinstance(value, classmethod):
                with suppress(AttributeError):
                    return [value.__wrapped__]
            reduced = copyreg.dispatch_table.get(type(value), lambda whole: whole.__reduce_ex__(4))(value)
            return [reduced] if isinstance(reduced, str) else [*reduced[:3], *(list(x or ()) for x in reduced[3:5])]
        return []

    def members(self, value: type | FunctionType | ModuleType) -> list[tuple[str, Any]]:
        if isinstance(value, FunctionType):
            return self.ingredients(value)
        if not self.is_own(value.__name__ if isinstance(value, ModuleType) else value.__module__):
            return []
        # Python and pydantic keep caches under such names.
        hidden = ("__", "_abc_", "model_")
        own = [(k, v) for k, v in vars(value).items() if not k.startswith(hidden) or isinstance(v, FunctionType)]
        return [*own, ("", getattr(value, "__bases__", ()))]

    def ingredients(self, function: FunctionType) -> list[tuple[str, Any]]:
        code, scope, found = function.__code__, function.__globals__, list[tuple[str, Any]]()
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a cell that is still empty
                found.append((name, cell.cell_contents))
        if not self.is_own(scope.get("__name__", self.root)):  # such as a decorator's wrapper
            return [(name, value) for name, value in found if isinstance(value, FunctionType)]
        self.codes.append(code)
        self.folders |= {Path(scope["__file__"]).resolve().parent} if scope.get("__file__") else set()
        steps = list(_instructions(code))
        names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
        names |= _texts(steps) if names & {"globals", "eval"} else set()
        found += [(name, scope[name]) for name in sorted(names & scope.keys())]
        for name in (step.argval for step in steps if step.opname == "IMPORT_NAME"):
            with suppress(Exception):  # the method itself will report it
                found.append((name, import_module(name)))
        defaults = zip(
            reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False
        )
        return [("", code), *found, *defaults, *(function.__kwdefaults__ or {}).items(), *vars(function).items()]


def code_of(method: type) -> str:
    """The class's code and constants, with those of its module's functions and classes that it refers to."""
    seen: set[int] = set()
    modules = {kind.__module__ for kind in method.__mro__ if kind.__module__.split(".")[0] not in ("ccl", "torch")}
    modules -= {"abc", "builtins"}

    def parts(value: Any) -> Iterator[str]:
        if isinstance(value, classmethod | staticmethod):
            value = value.__func__
        value = getattr(value, "fget", value) if isinstance(value, property) else value
        while isinstance(value, FunctionType) and hasattr(value, "__wrapped__"):
            value = value.__wrapped__
        if value is None or isinstance(value, bool | int | float | str):
            yield repr(value)
        elif isinstance(value, tuple | frozenset):
            for item in value if isinstance(value, tuple) else sorted(value, key=repr):
                yield from parts(item)
        elif isinstance(value, CodeType):
            yield f"{value.co_code.hex()} {value.co_names}"
            yield from parts(value.co_consts)
        elif isinstance(value, type | FunctionType) and value.__module__ in modules and id(value) not in seen:
            seen.add(id(value))
            yield from parts(_members(value) if isinstance(value, type) else _ingredients(value))

    return "\n".join(parts(method))


def _members(kind: type) -> tuple[Any, ...]:
    if issubclass(kind, BaseModel):  # the values of its parameters are part of a run's settings
        return tuple(value for value in vars(kind).values() if isinstance(value, FunctionType))
    members = [item for item in vars(kind).items() if item[0] not in ("__module__", "__firstlineno__")]
    return (*(base.__name__ for base in kind.__bases__), *kind.__bases__, *members)


def _ingredients(function: FunctionType) -> tuple[Any, ...]:
    steps = list(_instructions(function.__code__))
    # A variable that the function assigns to itself, such as a counter, is no setting.
    assigned = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    outer = {step.argval: function.__globals__.get(step.argval) for step in steps if step.opname == "LOAD_GLOBAL"}
    outer |= {name: cell.cell_contents for name, cell in cells}
    return function.__code__, function.__defaults__, *(value for name, value in outer.items() if name not in assigned)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)
