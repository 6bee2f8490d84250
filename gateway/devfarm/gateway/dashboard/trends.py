"""How runs have gone, day by day and under each harness."""

import math
from collections.abc import Callable, Sequence
from datetime import date
from operator import attrgetter
from typing import NamedTuple

from devfarm.gateway.dashboard.proposals import proposal_in_force
from devfarm.gateway.dashboard.visit import View, Visit
from devfarm.gateway.operations import improvements
from devfarm.v1.improvements_pb2 import Stats


class Measure(NamedTuple):
    title: str
    # None where it is not known, which is not the same as 0.
    of: Callable[[Stats], float | None]
    shown: Callable[[float], str]
    least_top: float
    runs: Callable[[Stats], int] = attrgetter("runs")


class Point(NamedTuple):
    """Its place is in shares of the chart, from the bottom left."""

    x: float
    y: float
    stats: Stats
    value: float


class Chart(NamedTuple):
    measure: Measure
    top: float
    # By harness version.
    lines: dict[int, list[Point]]


MEASURES = (
    Measure(
        "Pass rate",
        lambda s: s.passed / (s.passed + s.failed) if s.passed + s.failed else None,
        "{:.0%}".format,
        1,
        lambda s: s.passed + s.failed,
    ),
    Measure("Attempts per run", lambda s: s.attempts / s.runs, "{:.1f}".format, 2),
    Measure("Time per run", lambda s: s.seconds / s.runs, "{:,.1f} s".format, 1),
    Measure(
        "Cost per run",
        lambda s: s.usage.cost_usd / s.runs if s.usage.HasField("cost_usd") else None,
        "${:.4f}".format,
        0.001,
    ),
)


def trends(visit: Visit) -> View:
    stats = improvements.stats(visit.client)
    return View(
        "trends",
        {"stats": stats, "in_force": proposal_in_force(improvements.proposals(visit.client))},
        lambda: {"charts": [chart(measure, stats.by_day) for measure in MEASURES]},
    )


def chart(measure: Measure, days: Sequence[Stats]) -> Chart:
    numbers = [date.fromisoformat(each.day).toordinal() for each in days]
    values = list(map(measure.of, days))
    top = _round_above(max([measure.least_top, *filter(None, values)]))
    lines: dict[int, list[Point]] = {}
    for stats, number, value in zip(days, numbers, values, strict=True):
        if value is not None:
            span = numbers[-1] - numbers[0]
            x = (number - numbers[0]) / span if span else 0.5
            lines.setdefault(stats.harness_version, []).append(Point(x, value / top, stats, value))
    return Chart(measure, top, lines)


def _round_above(value: float) -> float:
    """One whose half is a round number too."""
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= value)
