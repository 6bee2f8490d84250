"""One true word for how a run, each of its tasks and each of its attempts stands."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from devfarm.gateway.operations.records import standing, word
from devfarm.v1.run_pb2 import (
    ATTEMPT_STATE_ACCEPTED,
    ATTEMPT_STATE_REJECTED,
    Attempt,
    AttemptState,
    Run,
)
from devfarm.v1.runs_pb2 import EVENT_KIND_STARTED, EVENT_KIND_WAITING, Event, RunSummary


class Status(NamedTuple):
    word: str
    sentence: str

    def of_tasks(self, run: Run) -> list[str]:
        accepted = {a.task_id: a for a in run.attempts if a.state == ATTEMPT_STATE_ACCEPTED}
        ids = [task.input.task_id for task in run.plan.tasks]
        in_hand = next((each for each in ids if each not in accepted), None)

        def of_task(task_id: str) -> str:
            if (attempt := accepted.get(task_id)) is None:
                return self.word if task_id == in_hand else "not_started"
            if attempt.reason:
                return "left_to_repair"
            return self.word if task_id == ids[-1] else "done"

        return list(map(of_task, ids))

    def of_attempt(self, attempt: Attempt) -> str:
        if attempt.state == ATTEMPT_STATE_ACCEPTED:
            # With a reason, the whole failed, and a repair starts from this attempt's code.
            return "kept" if attempt.reason else "accepted"
        if attempt.state == ATTEMPT_STATE_REJECTED or self.word == "running":
            return word(AttemptState, attempt.state)
        return "waiting" if self.word == "waiting" else "stopped"


def status_of(summary: RunSummary, events: Sequence[Event]) -> Status:
    if summary.cancelled:
        return Status("cancelled", summary.reason)
    if standing(summary) == "running" and (cause := _hindrance(events)):
        return Status("waiting", cause)
    return Status(standing(summary), summary.reason or (events[-1].text if events else ""))


def _hindrance(events: Sequence[Event]) -> str:
    """An outage is told once, and after that each new try only says again that the step began."""
    kinds = (EVENT_KIND_STARTED, EVENT_KIND_WAITING)
    step = list(takewhile(lambda event: event.kind in kinds, reversed(events)))
    wait = next((event for event in step if event.kind == EVENT_KIND_WAITING), None)
    if wait and (wait is step[0] or any(event.text == step[0].text for event in step[1:])):
        return wait.text
    return ""
