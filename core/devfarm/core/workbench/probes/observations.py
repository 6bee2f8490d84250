"""Reads what the sandbox reported. Any of it may be forged or garbled; none of it is run."""

import builtins
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

from devfarm.core.text import one_line
from devfarm.core.workbench.sandbox import Finished, Limit
from devfarm.v1.verdict_pb2 import (
    FAILURE_CRASHED,
    FAILURE_MISSING_NAME,
    FAILURE_NOT_REPORTED,
    FAILURE_OVER_LIMIT,
    FAILURE_TIMED_OUT,
    Failure,
)

GARBLED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)
# Honest errors have up to two, as io.UnsupportedOperation does. More would be guesses.
_MOST_BUILT_IN_PARENTS = 2


class Opaque:
    """An object that is not plain data. It equals no literal."""


class Inexact(float):
    """An object that reckons as this number does. It can be near a literal, but equals none."""

    def __eq__(self, other: object) -> bool:
        return False if isinstance(other, int | float | complex) else NotImplemented

    __hash__ = object.__hash__


class EitherSequence(list[object]):
    """An object that equals its items both as a list and as a tuple."""

    def __eq__(self, other: object) -> bool:
        return list(self) == (list(other) if isinstance(other, tuple) else other)


@dataclass(frozen=True)
class Raised:
    type: str
    message: str
    built_in: tuple[str, ...]
    others: tuple[str, ...]
    dotted: tuple[str, ...]

    def is_a(self, name: str) -> bool:
        if wanted := built_in_error(name.removeprefix("builtins.")):
            kinds = filter(None, map(built_in_error, self.built_in))
            return any(issubclass(kind, wanted) for kind in kinds)
        if "." in name:
            return any(f".{each}".endswith(f".{name}") for each in self.dotted)
        return name in self.others

    @property
    def failure(self) -> Failure.ValueType:
        lacking = self.is_a("ImportError") or self.message.startswith("module '")
        if self.is_a("MemoryError"):
            return FAILURE_OVER_LIMIT
        return FAILURE_MISSING_NAME if lacking else FAILURE_CRASHED


@dataclass(frozen=True)
class Observation:
    site: int
    test: str = ""
    value: object = None
    shown: str = "None"
    truth: bool | None = None
    is_singleton: bool = False
    printed: str = ""
    error: Raised | None = None

    def __str__(self) -> str:
        if self.error:
            return f"raises {self.error.type}: {self.error.message}".removesuffix(": ")
        return self.output.rstrip() or self.shown

    @property
    def output(self) -> str:
        """What Python's prompt would show."""
        return self.printed + ("" if self.value is None else f"{self.shown}\n")


def built_in_error(name: str) -> type[BaseException] | None:
    kind = getattr(builtins, name, None)
    return kind if isinstance(kind, type) and issubclass(kind, BaseException) else None


def records(finished: Finished) -> Iterator[dict[str, Any]]:
    for line in finished.report.splitlines():
        with suppress(*GARBLED):
            if isinstance(record := json.loads(line), dict):
                yield record


def observations(finished: Finished) -> Iterator[Observation]:
    for record in records(finished):
        with suppress(*GARBLED):
            yield _observation(record)


def silence(finished: Finished) -> tuple[Failure.ValueType, str]:
    """Why something that was due did not arrive."""
    if finished.exceeded is Limit.TIME:
        return FAILURE_TIMED_OUT, "ran out of time"
    if finished.exceeded:
        return FAILURE_OVER_LIMIT, f"went over the limit on {finished.exceeded.value}"
    last_words = finished.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    ending = f"no result; the process ended with status {finished.status}"
    return FAILURE_NOT_REPORTED, one_line(f"{ending}: {last_words}".removesuffix(": "))


def _observation(record: dict[str, Any]) -> Observation:
    site, test = record["site"], str(record.get("test", ""))
    printed = str(record.get("printed", ""))
    if type(site) is not int:
        raise TypeError
    if error := record.get("error"):
        others = tuple(map(str, error["others"]))
        built_in = tuple(map(str, error["built_in"][:_MOST_BUILT_IN_PARENTS]))
        dotted = tuple(map(str, error.get("dotted", ())))
        raised = Raised(str(error["type"]), str(error["message"]), built_in, others, dotted)
        return Observation(site, test, printed=printed, error=raised)
    value = record["value"]
    data = _decoded(value["data"])
    truth = value["truth"] if isinstance(value["truth"], bool) else None
    if data in (None, False, True):
        # Or one result would do for both `== True` and `not`.
        truth = bool(data)
    return Observation(
        site, test, data, str(value["repr"]), truth, value["is_singleton"] is True, printed
    )


def _decoded(data: Any) -> object:
    if data is None or isinstance(data, bool | str):
        return data
    kind, content = data
    return _DECODERS[kind](content)


_DECODERS: dict[str, Callable[[Any], object]] = {
    "int": lambda digits: int(digits, 16),
    "float": lambda digits: float(str(digits)),
    "complex": lambda digits: complex(str(digits)),
    "inexact": lambda digits: Inexact(str(digits)),
    "decimal": lambda digits: Decimal(str(digits)),
    "fraction": lambda parts: Fraction(*(int(str(part)) for part in parts)),
    "bytes": bytes.fromhex,
    "list": lambda items: list(map(_decoded, items)),
    "tuple": lambda items: tuple(map(_decoded, items)),
    "sequence": lambda items: EitherSequence(map(_decoded, items)),
    "set": lambda items: set(map(_decoded, items)),
    "frozenset": lambda items: frozenset(map(_decoded, items)),
    "dict": lambda pairs: {_decoded(key): _decoded(item) for key, item in pairs},
    "opaque": lambda _: Opaque(),
}
