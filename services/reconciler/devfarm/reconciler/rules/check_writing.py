"""What a check writer's step, and the admission of its checks, do to a plan."""

import re
from collections.abc import Iterable

from devfarm.core.context.topic import Topic
from devfarm.v1.checks_pb2 import AUTHOR_MODEL, Check
from devfarm.v1.planning_pb2 import TriedCheck, WrittenChecks
from devfarm.v1.run_pb2 import Plan, PlannedTask, Run
from devfarm.v1.verification_pb2 import Admission


def take_written(plan: Plan, task: PlannedTask, written: WrittenChecks) -> None:
    writing = task.check_writing
    if written.HasField("step"):
        writing.steps.append(written.step)
    else:
        task.check_requests += 1
    earlier = len(plan.checks) + len(plan.refused_checks) + len(_tried(task))
    for number, check in enumerate(written.checks, earlier + 1):
        plan.proposed_checks.add(
            check_id=f"model-{number}",
            author=AUTHOR_MODEL,
            form=check.form,
            source=check.source,
            task_id=task.input.task_id,
        )
    writing.finished = written.finished
    for each in _tried(task) if written.finished else []:
        if each.check.check_id in written.kept and not each.refusal:
            plan.checks.append(each.check)
        else:
            reason = each.refusal or "the planner did not keep it"
            plan.refused_checks.add(check=each.check, reason=reason)


def task_trying_checks(plan: Plan) -> PlannedTask | None:
    """That whose proposed checks go back to their writer, and are not sealed at once."""
    writing = (task for task in plan.tasks if task.check_writing.steps)
    return next((task for task in writing if not task.check_writing.finished), None)


def take_admission(plan: Plan, admission: Admission) -> None:
    if (task := task_trying_checks(plan)) is None:
        plan.checks.extend(admission.admitted)
        plan.refused_checks.extend(admission.refused)
    else:
        refusals = {each.check.check_id: each.reason for each in admission.refused}
        for check, account in zip(plan.proposed_checks, admission.accounts, strict=True):
            task.check_writing.steps[-1].tried.add(
                check=check,
                refusal=refusals.get(check.check_id, ""),
                account=account,
            )
    plan.ClearField("proposed_checks")


def public_names(run: Run, checks: Iterable[Check]) -> list[str]:
    """Only words of the checks, so that verification gets none of the spec's text."""
    used = {word for check in checks for word in re.findall(r"\w+", check.source)}
    text = run.division.public_text
    quoted = re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text)))
    return sorted(used & {*Topic(text).names, *quoted})


def _tried(task: PlannedTask) -> list[TriedCheck]:
    return [each for step in task.check_writing.steps for each in step.tried]
