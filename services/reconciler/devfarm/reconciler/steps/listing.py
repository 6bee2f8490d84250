"""The step that asks the project's tools what its tests are, before any model is paid."""

import os
import re

from devfarm.core.errors import CannotRunError
from devfarm.core.text import valid
from devfarm.reconciler.steps.environment import environment_of
from devfarm.reconciler.steps.run_trees import checked_base
from devfarm.reconciler.steps.turn import Turn
from devfarm.v1.run_pb2 import RUN_KIND_PLAN, Run
from devfarm.v1.runs_pb2 import EVENT_KIND_DONE
from devfarm.v1.verification_pb2 import ListedTests, ListTestsRequest, Obstacle, Suite


def suite_of(run: Run) -> Suite:
    answers = (valid(os.fsdecode(path)) for path in run.division.answer_paths)
    return Suite(
        command=run.order.project.test_command,
        report=run.order.project.test_report,
        retired_tests=run.plan.retired_tests,
        near_only=run.order.project.near_tests_only,
        absent_paths=[*run.order.base.absent_paths, *answers],
    )


async def list_tests(turn: Turn) -> None:
    run = turn.run
    request = ListTestsRequest(
        tree_id=await turn.view.use(checked_base, run),
        checks=run.plan.checks,
        suite=suite_of(run),
        test_patterns=run.order.project.test_patterns,
        environment=await turn.view.use(environment_of, run),
    )
    listed = await turn.call("looking for the tests", request, ListedTests)
    run.division.withheld_paths[:] = sorted({*run.division.withheld_paths, *listed.test_paths})
    if listed.description:
        turn.report(EVENT_KIND_DONE, f"found {listed.description}")
    # One that the user has been told of, and has resumed the run in spite of, stops it no more.
    news = [
        o for o in listed.obstacles if o.detail not in run.warnings and not _is_the_task(run, o)
    ]
    for obstacle in news:
        turn.warn(obstacle.detail)
    if run.kind != RUN_KIND_PLAN and (stopping := [each for each in news if each.total]):
        raise CannotRunError(f"{stopping[0].detail}; `devfarm resume` goes on without it")
    run.division.tests_listed = True


def _is_the_task(run: Run, obstacle: Obstacle) -> bool:
    """Tests that were written first import what the spec asks to have written."""
    stem = re.sub(r"\.[cm]?[jt]sx?$", "", obstacle.missing)
    name = re.split(r"[./]", stem)[-1]
    return bool(name and re.search(rf"\b{re.escape(name)}\b", run.division.public_text))
