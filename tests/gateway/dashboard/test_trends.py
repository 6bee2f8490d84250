from devfarm.gateway.dashboard.trends import MEASURES, chart
from devfarm.v1.improvements_pb2 import Stats

DAYS = [
    Stats(day="2031-05-01", harness_version=1, runs=4, passed=1, failed=3, usage={"cost_usd": 12}),
    Stats(day="2031-05-02", harness_version=1, runs=1),
    Stats(day="2031-05-05", harness_version=2, runs=2, passed=2, usage={"cost_usd": 0}),
]


def places(title):
    drawn = chart(next(each for each in MEASURES if each.title == title), DAYS)
    return drawn.top, {v: [(p.x, p.y) for p in points] for v, points in drawn.lines.items()}


def test_each_harness_has_a_line_and_a_day_that_is_unknown_is_not_drawn_as_zero():
    assert places("Pass rate") == (1, {1: [(0, 0.25)], 2: [(1, 1)]})
    assert places("Cost per run") == (4, {1: [(0, 0.75)], 2: [(1, 0)]})


def test_days_are_spaced_by_the_calendar():
    assert places("Attempts per run") == (2, {1: [(0, 0), (0.25, 0)], 2: [(1, 0)]})
