"""The step that readies the project's packages, and asks for consent where that takes downloads."""

import asyncio
import os

from devfarm.core.errors import CannotRunError
from devfarm.core.trees import Trees
from devfarm.reconciler.run_trees import checked_base
from devfarm.reconciler.turn import Turn
from devfarm.v1.environment_pb2 import Environment
from devfarm.v1.run_pb2 import Run
from devfarm.v1.runs_pb2 import EVENT_KIND_DONE
from devfarm.v1.verification_pb2 import PreparedEnvironment, PrepareEnvironmentRequest


def environment_of(trees: Trees, run: Run) -> Environment:
    environment = Environment()
    environment.CopyFrom(run.order.environment)
    environment.setup_command = run.order.project.setup_command
    environment.packages.CopyFrom(run.plan.packages)
    withheld = map(os.fsdecode, run.division.withheld_paths)
    environment.tree_id = (
        trees.without(run.order.base.tree_id, withheld) if environment.may_install else ""
    )
    return environment


async def prepare_environment(turn: Turn) -> None:
    run = turn.run
    request = PrepareEnvironmentRequest(
        tree_id=await asyncio.to_thread(checked_base, turn.trees, run),
        environment=await asyncio.to_thread(environment_of, turn.trees, run),
    )
    prepared = await turn.call("preparing the environment", request, PreparedEnvironment)
    lacking = [*prepared.lacking.python, *prepared.lacking.node]
    if lacking and not run.order.plan_only:
        raise CannotRunError(
            f"the plan needs new packages ({', '.join(lacking)}); allow them with --install"
        )
    if prepared.unmet_manifests:
        turn.warn(
            f"the checks run without the packages of {', '.join(prepared.unmet_manifests)}; "
            "make a virtual environment or node_modules, or allow downloads with --install"
        )
    if prepared.description:
        turn.report(EVENT_KIND_DONE, prepared.description)
    run.plan.environment_ready = True
