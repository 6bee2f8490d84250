"""Reads a JavaScript value, written as source or as Node.js prints it. Nothing is run."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar

Item = TypeVar("Item")

_TOKEN = re.compile(
    r"""\s*(?:(?P<comment>//.*|/\*(?s:.*?)\*/)"""
    r"""|(?P<string>'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+"|`(?:\\.|(?!\$\{)[^`\\])*+`)"""
    r"|(?P<date>\d{4}-\d\d-\d\dT[\d:.]+Z)"
    r"|(?P<number>-?(?:0[xob][\da-fA-F_]+n?|\d[\d_]*n|(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][+-]?\d+)?))"
    r"|(?P<name>-Infinity|[\w$]+)|(?P<mark>=>|\[Object: null prototype\]|\S))"
)
_ESCAPE = re.compile(r"\\(?:u\{([\da-fA-F]+)\}|u([\da-fA-F]{4})|x([\da-fA-F]{2})|(.))")
_ESCAPED = dict(zip("nrtbfv0", "\n\r\t\b\f\v\0", strict=True))


class Tagged(NamedTuple):
    """Any value but null, a boolean, a string and an ordinary number, which are Python's own."""

    kind: str
    # A BigInt's digits in hexadecimal, a date's ISO text, or the name of an object's class.
    text: str = ""
    # Those of a map or an object are (key, value) pairs.
    items: tuple[Any, ...] = ()


UNDEFINED = Tagged("undefined")
_CONSTANTS = {
    "null": None,
    "true": True,
    "false": False,
    "undefined": UNDEFINED,
    "NaN": Tagged("NaN"),
    "Infinity": float("inf"),
    "-Infinity": float("-inf"),
}


def collection(kind: str, items: Iterable[Any], name: str = "") -> Tagged:
    """Only an array's order counts."""
    return Tagged(kind, name, tuple(items if kind == "array" else sorted(items, key=repr)))


def number(digits: str) -> float | Tagged:
    value = float(digits)
    return {"nan": Tagged("NaN"), "-0.0": Tagged("-0")}.get(repr(value), value)


def read_value(text: str) -> object:
    """Raises ValueError if the text is anything else."""
    reader = _Reader(text)
    try:
        value = reader.value()
    except (IndexError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(text) from error
    reader.skip(";")
    if reader.tokens:
        raise ValueError(text)
    return value


def is_value(text: str) -> bool:
    try:
        read_value(text)
    except ValueError:
        return False
    return True


def is_unfinished(text: str) -> bool:
    marks = [each["mark"] for each in _TOKEN.finditer(text.rstrip())]
    return sum(map(marks.count, "[{(")) > sum(map(marks.count, "]})"))


class _Reader:
    def __init__(self, text: str) -> None:
        found = (each for each in _TOKEN.finditer(text.rstrip()) if not each["comment"])
        self.tokens = [(str(each.lastgroup), each[0].strip()) for each in found][::-1]

    def skip(self, text: str) -> bool:
        if found := bool(self.tokens) and self.tokens[-1][1] == text:
            self.tokens.pop()
        return found

    def value(self) -> Any:
        kind, text = self.tokens.pop()
        if kind == "string":
            # Node.js prints a long one in parts.
            parts = [_unquoted(text)]
            while self.skip("+"):
                parts.append(_unquoted(self._take("string")))
            return "".join(parts)
        if kind == "number":
            return _number(text)
        if kind == "date":
            return _date(text)
        if text in _CONSTANTS:
            return _CONSTANTS[text]
        if text == "[":
            return collection("array", self._until("]", self.value))
        if text == "new":
            return self._constructed(self._take("name"))
        if text in ("Map", "Set"):
            return self._printed_collection(text.lower())
        if text == "{" or ((kind == "name" or "null prototype" in text) and self.skip("{")):
            name = text if kind == "name" else "Object"
            return collection("object", dict(self._until("}", self._property)).items(), name)
        raise ValueError(text)

    def _constructed(self, name: str) -> Tagged:
        match name, self._until(")", self.value) if self.skip("(") else []:
            case "Date", [str(text)]:
                return _date(text)
            case "Date", [float(milliseconds)]:
                return _date(datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat())
            case "Set" | "Map", []:
                return collection(name.lower(), [])
            case "Set", [Tagged("array", _, items)]:
                return collection("set", items)
            case "Map", [Tagged("array", _, rows)] if all(isinstance(r, Tagged) for r in rows):
                return collection("map", (row.items for row in rows))
        raise ValueError(name)

    def _printed_collection(self, kind: str) -> Tagged:
        size = self._until(")", self.value) if self.skip("(") else []
        self._expect("{")
        items = self._until("}", self._entry if kind == "map" else self.value)
        if size not in ([], [len(items)]):
            raise ValueError(size)
        return collection(kind, items)

    def _entry(self) -> tuple[object, object]:
        key = self.value()
        self._expect("=>")
        return key, self.value()

    def _property(self) -> tuple[str, object]:
        kind, key = self.tokens.pop()
        self._expect(":")
        return _unquoted(key) if kind == "string" else key, self.value()

    def _until(self, closer: str, item: Callable[[], Item]) -> list[Item]:
        items = []
        while not self.skip(closer):
            items.append(item())
            if not self.skip(","):
                self._expect(closer)
                break
        return items

    def _take(self, wanted: str) -> str:
        kind, text = self.tokens.pop()
        if kind != wanted:
            raise ValueError(text)
        return text

    def _expect(self, text: str) -> None:
        if not self.skip(text):
            raise ValueError(text)


def _number(text: str) -> float | Tagged:
    if text.endswith("n"):
        return Tagged("bigint", f"{int(text[:-1], 0):x}")
    if re.match(r"-?0\d", text):
        raise ValueError(text)  # 007 is printed text, and no 7
    return float(int(text, 0)) if re.match("-?0[xob]", text) else number(text)


def _date(text: str) -> Tagged:
    moment = datetime.fromisoformat(text)
    # The sandbox's clock is set to UTC.
    moment = moment.astimezone(UTC) if moment.tzinfo else moment
    return Tagged("date", moment.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z")


def _unquoted(literal: str) -> str:
    def character(escape: re.Match[str]) -> str:
        digits = escape[1] or escape[2] or escape[3]
        return chr(int(digits, 16)) if digits else _ESCAPED.get(escape[4], escape[4])

    # Joins the halves of a pair such as \ud83d\ude00.
    units = _ESCAPE.sub(character, literal[1:-1]).encode("utf-16", "surrogatepass")
    return units.decode("utf-16", "surrogatepass")
