"""Turns values and errors into plain data, and reports them on file descriptor 3."""

from __future__ import annotations

import builtins
import json
import os
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from .aside import aside, may_be_used_up, spare, write_all
from .error_names import dotted_names

_MOST_ITEMS = 200_000
_CONTAINERS = (list, tuple, set, frozenset)
_SCALARS = (type(None), bool, str, int, float, complex, bytes)

# A copy, out of the way of code that opens and closes files of its own.
_channel = -1


def open_channel() -> None:
    global _channel
    _channel = os.dup(3)
    os.close(3)


def report(**fields: object) -> None:
    write_all(_channel, f"\n{json.dumps(fields)}\n".encode())


def describe_value(value: object) -> dict[str, object]:
    if _tried(lambda: _is_plain(value)):
        return _described(value)
    return dict(aside(lambda: _described(value)))


def _is_plain(value: Any) -> bool:
    if type(value) is dict:
        return all(map(_is_plain, value.items()))
    return all(map(_is_plain, value)) if type(value) in _CONTAINERS else type(value) in _SCALARS


def _described(value: object) -> dict[str, object]:
    shown, truth = _shown(spare(value)), _tried(lambda: bool(spare(value)))
    try:
        data = _encoded(value)
    except RecursionError:
        data = ["opaque", ""]
    return {
        "data": data,
        "repr": shown,
        "truth": truth,
        "is_singleton": value is None or value is True or value is False,
    }


def describe_error(error: BaseException) -> dict[str, object]:
    ancestry = type(error).__mro__
    built_in = [kind for kind in ancestry if getattr(builtins, kind.__name__, None) is kind]
    nearest = [kind for kind in built_in if sum(issubclass(k, kind) for k in built_in) == 1]
    return {
        "built_in": [kind.__name__ for kind in nearest],
        "others": [kind.__name__ for kind in ancestry if kind not in built_in],
        "dotted": dotted_names(type(error)),
        "type": type(error).__name__,
        "message": _tried(lambda: "\n".join([str(error), *getattr(error, "__notes__", [])])) or "",
    }


def has_own_equality(value: object) -> bool:
    return any("__eq__" in vars(kind) for kind in type(value).__mro__[:-1])


def _encoded(value: Any) -> object:
    kind = type(value)
    if value is None or kind in (bool, str):
        return value
    if kind is int:
        return ["int", hex(value)]
    if kind in (float, complex):
        return [kind.__name__, repr(value)]
    if kind is bytes:
        return ["bytes", value.hex()]
    if kind in _CONTAINERS:
        return [kind.__name__, [_encoded(item) for item in value]]
    if kind is dict:
        return ["dict", [[_encoded(key), _encoded(item)] for key, item in value.items()]]
    return _encoded_object(value)


def _encoded_object(value: Any) -> object:
    name = f"{type(value).__module__}.{type(value).__name__}"
    if name == "decimal.Decimal" and not value.is_snan():
        return ["decimal", str(value)]
    if name == "fractions.Fraction" and (text := _tried(lambda: str(value))):
        return ["fraction", text.split("/")]
    if has_own_equality(value) and not _equal(value, object()):
        for view in _views(value):
            if type(view) is tuple and _equal(value, list(view)):
                return ["sequence", [_encoded(item) for item in view]]
            return _encoded(view)
    if (number := _tried(lambda: float(value - 0.0))) is not None:
        return ["inexact", repr(number)]
    return ["opaque", ""]


def _views(value: Any) -> Iterator[object]:
    """Plain values that the object itself says it equals. Only one is ever reported."""
    if hasattr(value, "dtype") and (plain := _tried(lambda: value.tolist())) is not None:
        yield plain

    def items() -> list[object]:
        if may_be_used_up(source := spare(value)) and source is value:
            raise TypeError("its items may come from a file, which no process has to itself")
        return list(islice(source, _MOST_ITEMS))

    def fields() -> tuple[object, ...]:
        names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
        return tuple(getattr(value, name) for name in names)

    makers: tuple[Callable[[], object], ...] = (
        lambda: str.__str__(value),
        lambda: float.__float__(value),
        lambda: int(value),
        lambda: float(value),
        lambda: complex(value),
        lambda: memoryview(value).tobytes(),
        lambda: dict(spare(value).items()),
        lambda: tuple(items()),
        items,
        lambda: set(items()),
        lambda: fields()[0],
        fields,
        lambda: str(value),
    )
    plain_kinds = (str, int, float, complex, bytes, dict, *_CONTAINERS)
    for make in makers:
        view = _tried(make)
        if type(view) in plain_kinds and _equal(value, view):
            yield view


def _equal(value: object, view: object) -> bool:
    return bool(_tried(lambda: bool(spare(value) == view)))


def _shown(value: object) -> str:
    return _tried(lambda: repr(value)) or f"<{type(value).__name__}>"


def _tried(action: Callable[[], Any]) -> Any:
    try:
        return action()
    except Exception:
        return None
