"""The arithmetic in a lesson, such as `forgetting('SGD') > 5`. It is read as data, and never run as code."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

from ccl.errors import UserError, unknown

Names = Mapping[str, Callable[..., float]]

FIELD = re.compile(r"\{((?:'[^'{}]*'|[^:{}])+)(?::([^{}]*))?\}")
FORMAT = re.compile(r"[+,]{0,2}(\.\d)?[fg%]?")
CURLY = re.compile(r"(?<=[(,])\s*[‘“](.*?)[’”]\s*(?=[,)])")  # what a word processor makes of a name's quotes
_FUNCTIONS: Names = {"max": lambda *values: max(values), "min": lambda *values: min(values), "abs": abs}
_OPERATORS: dict[type, Callable[..., Any]] = {ast.USub: operator.neg, ast.And: all, ast.Or: any}
_OPERATORS |= {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_OPERATORS |= {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
}


def evaluate(formula: str, names: Names) -> float:
    known = {**names, **_FUNCTIONS}

    def call(name: str, *arguments: float | str) -> float:
        if name not in known:
            raise unknown("figure", name, known)
        return known[name](*arguments)

    def argument(node: ast.expr) -> float | str:
        return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else value(node)

    def value(node: ast.expr) -> float:
        match node:
            case ast.Constant(int() | float() as number):
                return number
            case ast.Name(name):
                return call(name)
            case ast.Call(ast.Name(name), arguments, []):
                return call(name, *map(argument, arguments)) + 0
            case ast.UnaryOp(sign, operand):
                return _OPERATORS[type(sign)](value(operand))
            case ast.BinOp(left, sign, right):
                return _OPERATORS[type(sign)](value(left), value(right))
            case ast.BoolOp(sign, parts):
                return _OPERATORS[type(sign)](map(value, parts))
            case ast.Compare(left, signs, rights):
                pairs = pairwise(map(value, [left, *rights]))
                return all(_OPERATORS[type(sign)](*pair) for sign, pair in zip(signs, pairs, strict=True))
        raise SyntaxError

    try:
        return value(ast.parse(_straightened(formula), mode="eval").body)
    except ZeroDivisionError:
        raise UserError(f"`{formula}` divides by zero.") from None
    except UserError:
        raise
    except (SyntaxError, KeyError, TypeError, ValueError, OverflowError, RecursionError):
        raise UserError(f"`{formula}` is not a formula. One looks like this: forgetting('SGD') > 5") from None


def holds(rule: str, names: Names) -> bool:
    if rule.strip().lower() == "otherwise":
        return True
    if not isinstance(verdict := evaluate(rule, names), bool):
        raise UserError(f"`{rule}` is a number, and a rule compares, like this: forgetting('SGD') > 5")
    return verdict


def quoted(formula: str) -> list[str]:
    return [name for _, name in re.findall(r"""(['"])(.*?)\1""", _straightened(formula))]


def fill(text: str, names: Names) -> str:
    """Put each `{formula}` or `{formula:.1f}` of a text in figures."""

    def figure(field: re.Match[str]) -> str:
        if not FORMAT.fullmatch(field[2] or ""):
            raise UserError(f"`:{field[2]}` is no way to round. Write :.1f or :.0%, or nothing for a whole number.")
        return format(evaluate(field[1], names), field[2] or ".0f")

    return FIELD.sub(figure, text)


def _straightened(formula: str) -> str:
    return CURLY.sub(lambda found: repr(found[1]), formula.strip())
