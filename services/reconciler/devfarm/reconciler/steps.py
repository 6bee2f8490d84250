"""What each step does, and which model it calls."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from devfarm.reconciler import attempt_steps, planning_steps
from devfarm.reconciler.conclusion import conclude
from devfarm.reconciler.environment_step import prepare_environment
from devfarm.reconciler.listing_step import list_tests
from devfarm.reconciler.next_step import Step
from devfarm.reconciler.turn import Turn
from devfarm.v1.run_pb2 import Order


class Work(NamedTuple):
    take: Callable[[Turn], Awaitable[None]]
    # Empty for none. A step that calls one needs budget left, and a turn at that model.
    model: Callable[[Order], str] = lambda _: ""


STEPS = {
    Step.CHECK_READINESS: Work(planning_steps.check_readiness),
    Step.LIST_TESTS: Work(list_tests),
    Step.WRITE_TASKS: Work(planning_steps.write_tasks, lambda order: order.planning_model),
    Step.PREPARE_ENVIRONMENT: Work(prepare_environment),
    Step.WRITE_CHECKS: Work(planning_steps.write_checks, lambda order: order.planning_model),
    Step.ADMIT_CHECKS: Work(planning_steps.admit_checks),
    Step.WRITE_RUBRIC: Work(planning_steps.write_rubric, lambda order: order.planning_model),
    Step.EXECUTE: Work(attempt_steps.execute, lambda order: order.execution_model),
    Step.VERIFY: Work(attempt_steps.verify),
    Step.REVIEW: Work(attempt_steps.review, lambda order: order.verification_model),
    Step.CONCLUDE: Work(conclude),
}
