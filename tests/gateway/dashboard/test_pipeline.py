import pytest

from devfarm.gateway.dashboard.pipeline import stages
from devfarm.v1.runs_pb2 import GetRunResponse


def attempt(state, **more):
    return {"number": 1, "task_id": "t", "state": f"ATTEMPT_STATE_{state}"} | more


@pytest.mark.parametrize(
    ("outcome", "attempts", "expected"),
    [
        ("UNSPECIFIED", [], "current ahead ahead ahead ahead"),
        ("ERROR", [], "failed ahead ahead ahead ahead"),
        ("UNSPECIFIED", [attempt("VERIFYING")], "done done current ahead ahead"),
        ("UNSPECIFIED", [attempt("REJECTED", verdict={})], "done current ahead ahead ahead"),
        ("FAILED", [attempt("REJECTED")], "done failed ahead ahead ahead"),
        ("FAILED", [attempt("REJECTED", verdict={})], "done done failed ahead ahead"),
        ("FAILED", [attempt("REJECTED", verdict={}, score=0)], "done done done failed ahead"),
        ("FAILED", [attempt("ACCEPTED", verdict={}, reason="no")], "done done failed ahead ahead"),
        ("NEEDS_REVIEW", [attempt("ACCEPTED")], "done done doubtful done doubtful"),
        ("NEEDS_REVIEW", [attempt("REJECTED", verdict={})], "done done doubtful ahead doubtful"),
        ("PASSED", [attempt("ACCEPTED")], "done done done done done"),
    ],
)
def test_the_picture_shows_where_a_run_is_or_where_it_ended(outcome, attempts, expected):
    run = {
        "outcome": f"OUTCOME_{outcome}",
        "attempts": attempts,
        "deciding_attempt": int(outcome in ("PASSED", "NEEDS_REVIEW")),
        "plan": {"tasks": [{"input": {"task_id": "t"}}]},
    }

    found = GetRunResponse(run=run, summary={"outcome": run["outcome"]})

    assert [stage.state for stage in stages(found, [])] == expected.split()
