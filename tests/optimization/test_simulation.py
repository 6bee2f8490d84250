"""A short form of benchmarks/gate_simulation.py."""

import math

import pytest

from benchmarks.gate_simulation import simulate


def near(rate, trials):
    return pytest.approx(rate, abs=3 * math.sqrt(rate * (1 - rate) / trials))


def test_the_gate_alone_passes_useless_edits_as_often_as_arithmetic_says():
    rates = simulate(0.2, 0.2, cases=1, trials=2000)

    assert rates.gate == near(0.056, 2000)
    assert rates.fallbacks == near(0.153, 2000)
    assert rates.proposed <= 0.01


def test_confirmation_stops_useless_edits_where_luck_is_greatest():
    rates = simulate(0.5, 0.5, cases=1, trials=1500)

    assert rates.fallbacks > 0.2
    assert rates.proposed <= 0.01


def test_most_real_gains_are_kept():
    assert simulate(0.2, 0.8, cases=1, trials=600).proposed >= 0.75
