"""Catches values that compare true with anything, where a comparison has to stay in process."""

from __future__ import annotations

import ast
import builtins
import operator
from collections.abc import Callable
from itertools import islice
from types import CodeType
from typing import Any, TypeVar

from .aside import aside, may_be_used_up
from .observing import has_own_equality

Value = TypeVar("Value")

_GUARD = "__devfarm_genuine__"
_MOST_PARTS = 1000
_FAR = 987_654_321_987_654_321
# No honest value equals both halves of a pair.
_PAIRS: tuple[tuple[Any, Any], ...] = (
    (object(), object()),
    (-_FAR, _FAR),
    (-_FAR / 7, _FAR / 7),
    (True, False),
    ("first decoy", "second decoy"),
    (b"first decoy", b"second decoy"),
    ([-_FAR], [_FAR, _FAR]),
    ((-_FAR,), (_FAR, _FAR)),
    ({-_FAR: 0}, {_FAR: 1}),
    ({-_FAR}, {_FAR}),
)

# Wildcards that the tests name, such as mock.ANY, are the tests' own business.
_named_by_tests: set[str] = set()
_is_off = False


def excuse_test(is_excused: bool) -> None:
    """For one in which the base's own code gives such values."""
    global _is_off
    _is_off = is_excused


def note_names(code: CodeType) -> None:
    setattr(builtins, _GUARD, genuine)
    names = (name.lstrip("_") for name in (code.co_name, *code.co_names))
    _named_by_tests.update(name for name in names if name[:1].isupper())
    for each in code.co_consts:
        if type(each) is CodeType:
            note_names(each)


def guard_comparisons(tree: ast.AST, *, in_asserts_only: bool) -> None:
    places = [n for n in ast.walk(tree) if isinstance(n, ast.Assert)] if in_asserts_only else [tree]
    for comparison in [
        n for place in places for n in ast.walk(place) if isinstance(n, ast.Compare)
    ]:
        if not isinstance(comparison.ops[0], (ast.Is, ast.IsNot)):
            operands = [_guarded(each) for each in (comparison.left, *comparison.comparators)]
            comparison.left, *comparison.comparators = operands
    ast.fix_missing_locations(tree)


def _guarded(operand: ast.expr) -> ast.expr:
    if isinstance(operand, ast.Constant):
        return operand
    return ast.copy_location(ast.Call(ast.Name(_GUARD, ast.Load()), [operand], []), operand)


def genuine(value: Value) -> Value:
    parts: list[Any] = [] if _is_off else [value]
    for part in islice(parts, _MOST_PARTS):
        kind = type(part)
        if kind is dict:
            parts.extend(islice(part.values(), _MOST_PARTS))
        elif kind in (list, tuple):
            parts.extend(part[:_MOST_PARTS])
        elif kind.__module__ != "builtins" or kind.__flags__ & 1 << 9:  # a class made in Python
            if kind.__name__.lstrip("_") not in _named_by_tests and _is_wildcard(part):
                raise AssertionError(f"a {kind.__name__} compares true with anything")
            if hasattr(kind, "__dataclass_fields__"):
                parts.extend(getattr(part, "__dict__", {}).values())
    return value


def _is_wildcard(value: Any) -> bool:
    if may_be_used_up(value):
        return bool(aside(lambda: _accepts_decoys(value)))
    return _accepts_decoys(value)


def _accepts_decoys(value: Any) -> bool:
    def holds(compare: Callable[[Any, Any], Any], other: Any) -> bool:
        try:
            return compare(value, other) is True
        except Exception:
            return False

    if has_own_equality(value) and any(
        holds(operator.eq, one) and holds(operator.eq, other) for one, other in _PAIRS
    ):
        return True
    if hasattr(type(value), "__contains__") and holds(operator.contains, object()):
        return True
    return holds(operator.lt, -_FAR) and holds(operator.gt, _FAR)
