"""The steps before any code is written."""

import asyncio

from devfarm.core.errors import CannotRunError, InputError
from devfarm.core.text import counted
from devfarm.reconciler.rules.progress import MOST_ASKS, task_without_checks
from devfarm.reconciler.rules.tasks import add_tasks, targets_of
from devfarm.reconciler.steps.environment import environment_of
from devfarm.reconciler.steps.run_trees import checked_base, texts_named, visible_tree
from devfarm.reconciler.steps.turn import Turn
from devfarm.v1 import planning_pb2
from devfarm.v1.checks_pb2 import AUTHOR_MODEL
from devfarm.v1.verification_pb2 import Admission, AdmitChecksRequest


async def write_tasks(turn: Turn) -> None:
    run = turn.run
    visible = await turn.view.use(visible_tree, run)
    request = planning_pb2.WriteTasksRequest(
        public_text=run.division.public_text,
        tree_id=visible,
        model=run.order.planning_model,
        retry=run.plan.unusable_replies,
    )
    doing = "writing the tasks" if request.model else "taking the spec as one task"
    written = await turn.call(doing, request, planning_pb2.WrittenTasks)
    if written.questions:
        run.plan.questions.extend(written.questions)
        turn.report(
            f"{counted(len(written.questions), 'question')} about the spec", is_setback=True
        )
        return
    problem = written.problem
    if not problem:
        texts = await turn.view.use(texts_named, run, written.tasks)
        try:
            for path in await asyncio.to_thread(add_tasks, run, written.tasks, texts):
                turn.warn(f"the plan's task for {path} is left out, since that file is withheld")
        except InputError as error:
            problem = str(error)
    if problem:
        run.plan.unusable_replies += 1
        if not request.model or run.plan.unusable_replies % MOST_ASKS == 0:
            raise CannotRunError(f"no usable plan: {problem}; try --plan direct or a larger model")
        turn.report(f"unusable plan: {problem}", is_setback=True)
        return
    run.plan.packages.CopyFrom(written.packages)
    targets = ", ".join(targets_of(run)) or "the worker names the files"
    turn.report(f"{counted(len(run.plan.tasks), 'task')}: {targets}")


async def write_checks(turn: Turn) -> None:
    run, task = turn.run, task_without_checks(turn.run)
    assert task is not None
    request = planning_pb2.WriteChecksRequest(
        public_text=run.division.public_text,
        sealed_criteria=run.division.sealed_criteria,
        task=task.input,
        model=run.order.planning_model,
        retry=task.check_requests,
    )
    doing = f"writing checks for {task.input.target_path}"
    written = await turn.call(doing, request, planning_pb2.WrittenChecks)
    task.check_requests += 1
    earlier = len(run.plan.checks) + len(run.plan.refused_checks)
    for number, check in enumerate(written.checks, earlier + 1):
        run.plan.proposed_checks.add(
            check_id=f"model-{number}",
            author=AUTHOR_MODEL,
            form=check.form,
            source=check.source,
            task_id=task.input.task_id,
        )
    turn.report(f"wrote {counted(len(written.checks), 'check')}", is_setback=not written.checks)


async def admit_checks(turn: Turn) -> None:
    run, plan = turn.run, turn.run.plan
    request = AdmitChecksRequest(
        tree_id=await turn.view.use(checked_base, run),
        checks=plan.proposed_checks,
        target_paths=targets_of(run),
        interface=[each for task in plan.tasks for each in task.input.interface],
        environment=await turn.view.use(environment_of, run),
    )
    admission = await turn.call("trying the checks on a stub", request, Admission)
    plan.checks.extend(admission.admitted)
    plan.refused_checks.extend(admission.refused)
    plan.ClearField("proposed_checks")
    if run.order.HasField("given_plan"):
        for each in admission.refused:
            turn.warn(f"the plan's check {each.check.check_id} will not run: {each.reason}")
    turn.report(
        f"admitted {len(admission.admitted)} of {counted(len(request.checks), 'check')}",
        is_setback=not admission.admitted,
    )


async def write_rubric(turn: Turn) -> None:
    run = turn.run
    request = planning_pb2.WriteRubricRequest(
        public_text=run.division.public_text, model=run.order.planning_model
    )
    written = await turn.call("writing the rubric", request, planning_pb2.WrittenRubric)
    run.plan.rubric.SetInParent()
    run.plan.rubric.criteria.extend(written.rubric.criteria)
    turn.report(f"wrote a rubric of {counted(len(written.rubric.criteria), 'point')}")
