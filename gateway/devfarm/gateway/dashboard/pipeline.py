"""Where a run stands on its way from a spec to a branch."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from devfarm.core.text import counted
from devfarm.gateway.dashboard.status import status_of
from devfarm.v1 import run_pb2
from devfarm.v1.run_pb2 import Attempt, Run
from devfarm.v1.runs_pb2 import Event, GetRunResponse
from devfarm.v1.verdict_pb2 import STATUS_EXCUSED, STATUS_PASSED

State = Literal["done", "current", "paused", "stopped", "failed", "doubtful", "skipped", "ahead"]

_NAMES = ("Plan", "Write", "Verify", "Review", "Branch")
_PLAN, _WRITE, _VERIFY, _REVIEW, _BRANCH = range(len(_NAMES))
_STATE_BY_STATUS: dict[str, State] = {
    "running": "current",
    "waiting": "paused",
    "paused": "paused",
    "cancelled": "stopped",
    "passed": "done",
    "needs_review": "doubtful",
    "failed": "failed",
    "error": "failed",
}


class Stage(NamedTuple):
    name: str
    state: State
    caption: str


def stages(found: GetRunResponse, events: Sequence[Event]) -> list[Stage]:
    run = found.run
    place = _place(run, events)
    states: list[State] = ["done" if number < place else "ahead" for number in range(len(_NAMES))]
    states[place] = _STATE_BY_STATUS[status_of(found.summary, events).word]
    if run.outcome == run_pb2.OUTCOME_NEEDS_REVIEW and run.deciding_attempt:
        states[_VERIFY] = states[_BRANCH] = "doubtful"
    if run.order.review == run_pb2.REVIEW_MODE_OFF:
        states[_REVIEW] = "skipped"
    if run.order.HasField("patch"):
        states[_PLAN] = states[_WRITE] = states[_BRANCH] = "skipped"
    return [
        Stage(name, state, {"skipped": "skipped", "ahead": ""}.get(state, caption))
        for name, state, caption in zip(_NAMES, states, _captions(run, place), strict=True)
    ]


def _place(run: Run, events: Sequence[Event]) -> int:
    if not run.attempts:
        return _WRITE if any(e.layer == run_pb2.LAYER_EXECUTION for e in events) else _PLAN
    last = run.attempts[-1]
    if last.state == run_pb2.ATTEMPT_STATE_VERIFYING:
        return _VERIFY
    if last.state == run_pb2.ATTEMPT_STATE_REVIEWING:
        return _REVIEW
    if last.state == run_pb2.ATTEMPT_STATE_ACCEPTED and not last.reason:
        return _BRANCH if last.task_id == run.plan.tasks[-1].input.task_id else _WRITE
    if run.outcome in (run_pb2.OUTCOME_UNSPECIFIED, run_pb2.OUTCOME_ERROR):
        return _WRITE
    return _REVIEW if last.HasField("score") else _VERIFY if last.HasField("verdict") else _WRITE


def _captions(run: Run, place: int) -> list[str]:
    last = run.attempts[-1] if run.attempts else Attempt()
    is_next = place == _WRITE and not run.outcome and last.state != run_pb2.ATTEMPT_STATE_DRAFTING
    statuses = [each.status for each in last.verdict.results if each.status != STATUS_EXCUSED]
    standing = "verified" if run.outcome == run_pb2.OUTCOME_PASSED else "unverified"
    return [
        counted(sum(not task.repair for task in run.plan.tasks), "task") if run.plan.tasks else "",
        f"attempt {max(last.number + is_next, 1)}",
        f"{statuses.count(STATUS_PASSED)} of {len(statuses)}" if statuses else "",
        f"{last.score:.2f}" if last.HasField("score") else "",
        standing if run.delivery.branch else "",
    ]
