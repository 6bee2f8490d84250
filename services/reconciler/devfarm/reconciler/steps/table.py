"""What each step does, and which model it calls."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from devfarm.reconciler.next_step import Step
from devfarm.reconciler.steps import attempts, planning
from devfarm.reconciler.steps.conclusion import conclude
from devfarm.reconciler.steps.environment import prepare_environment
from devfarm.reconciler.steps.listing import list_tests
from devfarm.reconciler.steps.turn import Turn
from devfarm.v1.run_pb2 import Order


class Work(NamedTuple):
    take: Callable[[Turn], Awaitable[None]]
    # Empty for none. A step that calls one needs budget left, and a turn at that model.
    model: Callable[[Order], str] = lambda _: ""


STEPS = {
    Step.CHECK_READINESS: Work(planning.check_readiness),
    Step.LIST_TESTS: Work(list_tests),
    Step.WRITE_TASKS: Work(planning.write_tasks, lambda order: order.planning_model),
    Step.PREPARE_ENVIRONMENT: Work(prepare_environment),
    Step.WRITE_CHECKS: Work(planning.write_checks, lambda order: order.planning_model),
    Step.ADMIT_CHECKS: Work(planning.admit_checks),
    Step.WRITE_RUBRIC: Work(planning.write_rubric, lambda order: order.planning_model),
    Step.EXECUTE: Work(attempts.execute, lambda order: order.execution_model),
    Step.VERIFY: Work(attempts.verify),
    Step.REVIEW: Work(attempts.review, lambda order: order.verification_model),
    Step.CONCLUDE: Work(conclude),
}
