"""The step that readies the project's packages, and asks for consent where that takes downloads."""

import os

from devfarm.core.errors import CannotRunError
from devfarm.core.paths import language_of
from devfarm.core.spec.forms import language_of_check
from devfarm.core.trees import Trees
from devfarm.core.trees.conventions import looks_like_test
from devfarm.reconciler.steps.run_trees import checked_base
from devfarm.reconciler.steps.turn import Turn
from devfarm.v1.environment_pb2 import Environment, PreparedEnvironment
from devfarm.v1.run_pb2 import RUN_KIND_PATCH, RUN_KIND_PLAN, Run
from devfarm.v1.runs_pb2 import EVENT_KIND_DONE
from devfarm.v1.verification_pb2 import PrepareEnvironmentRequest


def environment_of(trees: Trees, run: Run) -> Environment:
    environment = Environment()
    environment.CopyFrom(run.order.environment)
    environment.setup_command = run.order.project.setup_command
    environment.packages.CopyFrom(run.plan.packages)
    environment.languages.extend(sorted(_languages(trees, run)))
    withheld = map(os.fsdecode, run.division.withheld_paths)
    environment.tree_id = (
        trees.without(run.order.base.tree_id, withheld) if environment.may_install else ""
    )
    return environment


def _languages(trees: Trees, run: Run) -> set[str]:
    """Those of the files to be changed, the checks and the tests: not of every stray file."""
    base, tasks = run.order.base.tree_id, [task.input for task in run.plan.tasks]
    paths = [path for task in tasks for path in (task.target_path, *task.further_targets)]
    if run.kind == RUN_KIND_PATCH:
        paths += run.attempts[0].artifact.files_changed
    languages = set(map(language_of, paths))
    languages.update(map(language_of_check, [*run.plan.checks, *run.plan.proposed_checks]))
    package = trees.text(base, "package.json")
    # Other tools compile TypeScript themselves.
    if "--test" in package or ("javascript" in languages and '"test"' not in package):
        scripts = (path for path in trees.entries(base) if language_of(path) == "typescript")
        languages.update(map(language_of, filter(looks_like_test, scripts)))
    languages.update(["javascript"] * ('"test"' in package))
    return languages - {""}


async def prepare_environment(turn: Turn) -> None:
    run = turn.run
    request = PrepareEnvironmentRequest(
        tree_id=await turn.view.use(checked_base, run),
        environment=await turn.view.use(environment_of, run),
    )
    prepared = await turn.call("preparing the environment", request, PreparedEnvironment)
    lacking = [*prepared.lacking.python, *prepared.lacking.node]
    if lacking and run.kind != RUN_KIND_PLAN:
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
