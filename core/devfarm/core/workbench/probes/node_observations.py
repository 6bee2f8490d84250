"""Reads what the probe of Node.js reported. Any of it may be forged or garbled."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from devfarm.core.examples.node_values import UNDEFINED, Tagged, collection, number
from devfarm.core.workbench.probes.observations import GARBLED, records
from devfarm.core.workbench.sandbox import Finished

_BUILT_IN = {
    f"{kind}Error" for kind in ("Aggregate", "Eval", "Range", "Reference", "Syntax", "Type", "URI")
}


@dataclass(frozen=True)
class Thrown:
    shown: str
    built_in: str  # only one, as more would be guesses
    others: tuple[str, ...]
    # Whether it says that the example names something that is not there.
    is_lacking: bool

    def is_a(self, name: str) -> bool:
        if name in ("", "Error"):
            return not name or bool(self.built_in)
        return name == self.built_in if name in _BUILT_IN else name in self.others


@dataclass(frozen=True)
class NodeObservation:
    value: object  # returned, or thrown
    shown: str
    printed: str
    error: Thrown | None

    def __str__(self) -> str:
        if self.error:
            return f"raises {self.error.shown}"
        is_silent = self.value == UNDEFINED and self.printed
        return (self.printed + ("" if is_silent else self.shown)).rstrip()


def node_observations(finished: Finished) -> dict[int, list[NodeObservation]]:
    """By the number of their example."""
    arrived = defaultdict(list)
    for record in records(finished):
        with suppress(*GARBLED):
            error = _thrown(record["error"]) if "error" in record else None
            shown, printed = str(record["shown"]), str(record["printed"])
            observation = NodeObservation(_decoded(record["data"]), shown, printed, error)
            arrived[record["site"]].append(observation)
    return arrived


def _thrown(error: dict[str, Any]) -> Thrown:
    others = tuple(map(str, error["others"]))
    return Thrown(str(error["shown"]), str(error["builtIn"]), others, error["lacking"] is True)


def _decoded(data: Any) -> object:
    match data:
        case None | bool() | str():
            return data
        case ["number", str(digits)]:
            return number(digits)
        case ["array" | "set" as kind, list(items)]:
            return collection(kind, map(_decoded, items))
        case ["map" | "object" as kind, list(pairs), str(name)]:
            return collection(kind, ((_decoded(key), _decoded(item)) for key, item in pairs), name)
        case ["undefined" | "bigint" | "date" | "opaque" as kind, str(text)]:
            return Tagged(kind, text)
    raise ValueError(data)
