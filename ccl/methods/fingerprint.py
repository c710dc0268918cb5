"""What a method that has no file of its own, as in a notebook, is made of. Any edit to it changes the text."""

import dis
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from pydantic import BaseModel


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
