"""The benchmarks' own instruments."""

import json

import httpx
import pytest

from benchmarks.features import per_solved, wilson_interval
from benchmarks.meter import Meter, Reading
from benchmarks.problems import Problem
from tests.scripted_model import ScriptedModel, count_tokens

PROBLEM = Problem(1, "def double(n):\n", "double", ["double(2) == 4", "double(30) == 60"])


@pytest.mark.parametrize("path", ["/api/chat", "/v1/chat/completions"])
def test_the_meter_counts_what_the_server_reports_and_refuses_a_call_too_many(path):
    body = {"model": "m", "messages": [{"content": "x" * 40}]}
    body["stream_options"] = {"include_usage": True}
    with ScriptedModel() as model, Meter(model.url, most_calls=2, seed=3) as meter:
        model.script("m", "y" * 400)
        statuses = [httpx.post(meter.url + path, json=body).status_code for _ in range(3)]
        reading = meter.take_reading()
    assert statuses == [200, 200, 400]
    assert reading == Reading(2, 2 * count_tokens("x" * 40), 2 * count_tokens("y" * 400))
    assert '"seed": 3000000' in json.dumps(model.requests()[0].body)


def test_a_refusal_by_the_server_is_no_reading():
    with ScriptedModel() as model, Meter(model.url, most_calls=2, seed=0) as meter:
        httpx.post(f"{meter.url}/api/chat", json={"model": "absent", "messages": []})
        with pytest.raises(SystemExit, match="answered 404"):
            meter.take_reading()


def test_a_server_that_is_gone_is_no_reading():
    with ScriptedModel() as model:
        url = model.url
    with Meter(url, most_calls=2, seed=0) as meter:
        with pytest.raises(httpx.TransportError):
            httpx.post(f"{meter.url}/api/chat", json={"model": "m", "messages": []})
        with pytest.raises(SystemExit, match="ConnectError"):
            meter.take_reading()


def test_half_of_the_asserts_are_sealed_and_all_of_them_are_the_truth():
    assert ("double(2)" in PROBLEM.spec, "double(30)" in PROBLEM.spec) == (True, False)
    assert PROBLEM.is_solved_by("def double(n):\n    return 2 * n\n")
    assert not PROBLEM.is_solved_by("def double(n):\n    return n * n\n")
    assert not PROBLEM.is_solved_by("raise SystemExit")


def test_the_cost_of_failures_is_charged_to_what_was_solved():
    rows = [{"claimed": True, "right": right, "seconds": 10} for right in (True, False) * 20]
    assert per_solved(rows, "seconds").startswith("20 (")
    assert wilson_interval(5, 10) == pytest.approx((0.2366, 0.7634), abs=1e-4)
