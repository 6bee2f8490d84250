"""Puts tasks into a run's plan, whether a model wrote them or a person gave them."""

import os
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from devfarm.core.errors import InputError
from devfarm.core.paths import is_inside_tree
from devfarm.core.spec import refuse_malformed
from devfarm.core.trees import Trees
from devfarm.core.walls import violation
from devfarm.reconciler.quoting import quotes_sealed_text
from devfarm.reconciler.run_trees import visible_tree
from devfarm.v1.checks_pb2 import AUTHOR_MODEL, AUTHOR_USER
from devfarm.v1.run_pb2 import Order, Run
from devfarm.v1.task_pb2 import TaskInput


def task_name(order: Order) -> str:
    """From the spec's file name, since its title is task text and verification sees this."""
    stem = PurePosixPath(order.spec_path).stem.lower().removesuffix(".plan")
    return "-".join(re.findall("[a-z0-9]+", stem))[:40].rstrip("-") or "task"


def targets_of(run: Run) -> list[str]:
    tasks = (task.input for task in run.plan.tasks)
    paths = (path for task in tasks for path in (task.target_path, *task.further_targets))
    return list(dict.fromkeys(filter(None, paths)))


def add_tasks(run: Run, trees: Trees, tasks: Sequence[TaskInput]) -> None:
    """Raises InputError, and adds none, if one of them would breach a wall."""
    visible = visible_tree(trees, run)
    users_checks = [check for check in run.plan.checks if check.author == AUTHOR_USER]
    is_direct = not run.order.planning_model and not run.order.HasField("given_plan")
    for task in tasks:
        target = task.target_path
        _drop_withheld(run, task)
        if not task.target_path and not is_direct:
            raise InputError(f"a task writes {target}, which is withheld")
        files = (task.target_path, *task.further_targets, *task.context_files)
        public = run.division.public_text + "".join(trees.text(visible, path) for path in files)
        if quotes_sealed_text(task, users_checks, run.division.sealed_criteria, public):
            raise violation("a task quotes a sealed check")
    for number, task in enumerate(tasks, 1):
        task.task_id = task_name(run.order) + (f"-{number}" if len(tasks) > 1 else "")
        run.plan.tasks.add(input=task, allowance=run.order.attempts)


def take_given_plan(run: Run, trees: Trees) -> None:
    given = run.order.given_plan
    if not given.tasks:
        raise InputError("the plan has no tasks")
    for path in (
        path for task in given.tasks for path in (task.target_path, *task.further_targets)
    ):
        if not is_inside_tree(path):
            raise InputError(f"{path!r} is not a path in the repository")
    for number, check in enumerate(given.checks, 1):
        try:
            refuse_malformed(check.form, check.source)
        except InputError as error:
            raise InputError(f"check {number} of the plan, {error}") from error
        by_model = check.author == AUTHOR_MODEL
        check.check_id = f"{'model' if by_model else 'plan'}-{number}"
        (run.plan.proposed_checks if by_model else run.plan.checks).append(check)
    add_tasks(run, trees, given.tasks)
    task_ids = {task.input.target_path: task.input.task_id for task in run.plan.tasks}
    for check in (*run.plan.checks, *run.plan.proposed_checks):
        if check.task_id and check.task_id not in task_ids:
            raise InputError(f"a check is for {check.task_id}, which no task writes")
        check.task_id = task_ids[check.task_id] if check.task_id else ""
    run.plan.retired_tests.extend(given.retired_tests)
    run.plan.rubric.CopyFrom(given.rubric)
    run.plan.packages.CopyFrom(given.packages)


def _drop_withheld(run: Run, task: TaskInput) -> None:
    """A spec may mention a test file or itself; that does not make it a target."""
    withheld = set(map(os.fsdecode, run.division.withheld_paths))
    targets = [path for path in (task.target_path, *task.further_targets) if path not in withheld]
    task.target_path = targets[0] if targets else ""
    task.further_targets[:] = targets[1:]
    task.context_files[:] = [path for path in task.context_files if path not in withheld]
