"""What a run does next, from its record alone."""

import enum

from devfarm.reconciler.rules.progress import (
    attempts_at,
    open_attempt,
    task_in_hand,
    task_without_checks,
)
from devfarm.v1.run_pb2 import (
    ATTEMPT_STATE_DRAFTING,
    ATTEMPT_STATE_REVIEWING,
    ATTEMPT_STATE_VERIFYING,
    REVIEW_MODE_OFF,
    Run,
)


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


def _lacks_rubric(run: Run) -> bool:
    reviewed = run.order.review != REVIEW_MODE_OFF
    return bool(run.order.planning_model) and reviewed and not run.plan.HasField("rubric")
