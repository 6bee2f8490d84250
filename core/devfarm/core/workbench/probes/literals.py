"""Works out, outside the sandbox, the values that checks are written against."""

import ast
import operator
from collections.abc import Callable, Sized
from typing import Any

_LARGEST = 1_000_000

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
}
_DISPLAYS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.List: list,
    ast.Tuple: tuple,
    ast.Set: set,
}
_CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    kind.__name__: kind for kind in (float, set, frozenset, list, tuple, dict)
}


class NotLiteralError(Exception):
    pass


def literal(node: ast.expr) -> Any:
    """A literal, arithmetic on literals, or `approx` of one."""
    try:
        return _value(node)
    except (ArithmeticError, TypeError, ValueError, RecursionError) as error:
        raise NotLiteralError from error


def shown_literal(text: str) -> Any:
    """Stricter than an assert's literal: shown as a result, 2024-01-15 is a date and no sum."""
    try:
        return _shown_value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError) as error:
        raise NotLiteralError from error


def _shown_value(node: Any) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return _DISPLAYS[type(node)](map(_shown_value, items))
        case ast.Dict(keys, values):
            return dict(zip(map(_shown_value, keys), map(_shown_value, values), strict=True))
        case ast.Call(ast.Name("frozenset"), [] | [ast.Set()] as arguments, []):
            return frozenset(*map(_shown_value, arguments))
    return ast.literal_eval(node)


def is_literal(node: ast.expr) -> bool:
    try:
        literal(node)
    except NotLiteralError:
        return False
    return True


def called_name(node: ast.AST) -> str:
    """`approx` for both `approx(1)` and `pytest.approx(1)`; empty if the node is no call."""
    if not isinstance(node, ast.Call):
        return ""
    return str(getattr(node.func, "attr", None) or getattr(node.func, "id", ""))


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value) if value is not ...:
            return value
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return _DISPLAYS[type(node)](map(_value, items))
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _arithmetic(op, _value(left), _value(right))
        case ast.Call(ast.Name(name), arguments, []) if name in _CONSTRUCTORS:
            return _CONSTRUCTORS[name](*map(_value, arguments))
        case ast.Call(_, arguments, keywords) if called_name(node) == "approx":
            import pytest

            options = {str(keyword.arg): _value(keyword.value) for keyword in keywords}
            return pytest.approx(*map(_value, arguments), **options)
    raise NotLiteralError


def _arithmetic(op: ast.operator, left: Any, right: Any) -> Any:
    """A model may have written it, so it must not be able to exhaust this process."""
    if isinstance(op, ast.Pow) and isinstance(left, int):
        size = left.bit_length() * abs(right)
    elif isinstance(op, ast.Mult) and (isinstance(left, Sized) or isinstance(right, Sized)):
        size = len(repr(left)) * right if isinstance(left, Sized) else left * len(repr(right))
    else:
        size = 0
    if size > _LARGEST:
        raise NotLiteralError
    return _OPERATORS[type(op)](left, right)
