"""What a run does next, from its record alone."""

import enum

from devfarm.v1.checks_pb2 import AUTHOR_USER
from devfarm.v1.run_pb2 import (
    ATTEMPT_STATE_ACCEPTED,
    ATTEMPT_STATE_DRAFTING,
    ATTEMPT_STATE_REJECTED,
    ATTEMPT_STATE_REVIEWING,
    ATTEMPT_STATE_VERIFYING,
    REVIEW_MODE_OFF,
    Attempt,
    PlannedTask,
    Run,
)

# How often a model is asked again for a plan, checks, a draft or a review that can be used.
MOST_ASKS = 3


class Step(enum.Enum):
    CHECK_READINESS = enum.auto()
    LIST_TESTS = enum.auto()
    WRITE_TASKS = enum.auto()
    PREPARE_ENVIRONMENT = enum.auto()
    WRITE_CHECKS = enum.auto()
    ADMIT_CHECKS = enum.auto()
    WRITE_RUBRIC = enum.auto()
    EXECUTE = enum.auto()
    VERIFY = enum.auto()
    REVIEW = enum.auto()
    CONCLUDE = enum.auto()
    IMPROVE = enum.auto()


def next_step(run: Run) -> Step | None:
    if run.outcome:
        return None
    if run.HasField("improvement"):
        return Step.IMPROVE
    return _step_before_code(run) or _step_of_attempts(run)


def _step_before_code(run: Run) -> Step | None:
    if not run.ready:
        return Step.CHECK_READINESS
    if not (run.division.tests_listed or run.attempts):
        return Step.LIST_TESTS
    if not run.plan.tasks:
        return Step.CONCLUDE if run.plan.questions else Step.WRITE_TASKS
    if not run.plan.environment_ready:
        return Step.PREPARE_ENVIRONMENT
    if run.plan.proposed_checks:
        return Step.ADMIT_CHECKS
    if task_without_checks(run) is not None:
        return Step.WRITE_CHECKS
    if _lacks_rubric(run):
        return Step.WRITE_RUBRIC
    return Step.CONCLUDE if run.order.plan_only else None


def _step_of_attempts(run: Run) -> Step:
    if (attempt := open_attempt(run)) is not None:
        return {
            ATTEMPT_STATE_DRAFTING: Step.EXECUTE,
            ATTEMPT_STATE_VERIFYING: Step.VERIFY,
            ATTEMPT_STATE_REVIEWING: Step.REVIEW,
        }[attempt.state]
    task = task_in_hand(run)
    if task is not None and len(attempts_at(run, task)) < task.allowance:
        return Step.EXECUTE
    return Step.CONCLUDE


def task_without_checks(run: Run) -> PlannedTask | None:
    """A model writes checks only where the spec has none."""
    if has_users_checks(run) or not run.order.planning_model or run.attempts:
        return None
    checked = {check.task_id for check in run.plan.checks}
    unchecked = (task for task in run.plan.tasks if task.input.task_id not in checked)
    return next((task for task in unchecked if task.check_requests < MOST_ASKS), None)


def has_users_checks(run: Run) -> bool:
    """Of the finished tree, that is."""
    return any(check.author == AUTHOR_USER and not check.task_id for check in run.plan.checks)


def task_in_hand(run: Run) -> PlannedTask | None:
    done = {attempt.task_id for attempt in accepted_attempts(run)}
    return next((task for task in run.plan.tasks if task.input.task_id not in done), None)


def open_attempt(run: Run) -> Attempt | None:
    closed = (ATTEMPT_STATE_ACCEPTED, ATTEMPT_STATE_REJECTED)
    return next((attempt for attempt in run.attempts if attempt.state not in closed), None)


def accepted_attempts(run: Run) -> list[Attempt]:
    return [attempt for attempt in run.attempts if attempt.state == ATTEMPT_STATE_ACCEPTED]


def attempts_at(run: Run, task: PlannedTask) -> list[Attempt]:
    return [attempt for attempt in run.attempts if attempt.task_id == task.input.task_id]


def is_final(run: Run, attempt: Attempt) -> bool:
    """Whether the attempt completes the tree, and so faces every check and the reviewer."""
    return attempt.task_id == run.plan.tasks[-1].input.task_id


def _lacks_rubric(run: Run) -> bool:
    reviewed = run.order.review != REVIEW_MODE_OFF
    return bool(run.order.planning_model) and reviewed and not run.plan.HasField("rubric")
