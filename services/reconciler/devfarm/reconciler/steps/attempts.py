"""The steps of an attempt: draft, verify, review. Here is all that crosses between the sides."""

from devfarm.core.errors import CannotRunError
from devfarm.core.text import counted
from devfarm.reconciler.rules import judgement
from devfarm.reconciler.rules.progress import (
    MOST_ASKS,
    attempts_at,
    is_final,
    open_attempt,
    task_in_hand,
)
from devfarm.reconciler.steps.environment import environment_of, suite_of
from devfarm.reconciler.steps.intake import new_artifact_id
from devfarm.reconciler.steps.run_trees import (
    checked_base,
    protected_path_written,
    visible_tree,
    whole_change,
)
from devfarm.reconciler.steps.turn import Turn
from devfarm.v1.checks_pb2 import Check, Rubric
from devfarm.v1.execution_pb2 import ExecuteRequest, Execution
from devfarm.v1.run_pb2 import (
    ATTEMPT_STATE_ACCEPTED,
    ATTEMPT_STATE_DRAFTING,
    REVIEW_MODE_GATE,
    RUN_KIND_CODE,
    Attempt,
    Run,
)
from devfarm.v1.task_pb2 import HINT_PROTECTED_FILE
from devfarm.v1.verdict_pb2 import Verdict
from devfarm.v1.verification_pb2 import Reviewed, ReviewRequest, VerifyRequest


async def execute(turn: Turn) -> None:
    run, task = turn.run, task_in_hand(turn.run)
    assert task is not None
    attempt = open_attempt(run) or Attempt(
        number=len(run.attempts) + 1, task_id=task.input.task_id, state=ATTEMPT_STATE_DRAFTING
    )
    drafts = [draft for each in attempts_at(run, task) for draft in each.drafts]
    request = ExecuteRequest(
        task=task.input,
        tree_id=await turn.view.use(visible_tree, run),
        artifact_id=new_artifact_id(),
        model=run.order.execution_model,
        last_draft=drafts[-1] if drafts else None,
        hints=run.attempts[attempt.number - 2].hints if attempt.number > 1 else [],
        retry=len(drafts),
        lint_command=run.order.project.lint_command,
        environment=await turn.view.use(environment_of, run),
        harness=run.harness if run.HasField("harness") else None,
        repeat=run.probe.repeat if run.HasField("probe") else None,
    )
    verb = "redrafting" if attempt.drafts else "writing"
    doing = f"attempt {attempt.number}: {verb} {task.input.target_path or 'the code'}"
    execution = await turn.call(doing, request, Execution, attempt)
    draft = execution.draft
    if execution.HasField("exchange"):
        run.transcript.append(execution.exchange)
    for warning in execution.warnings:
        if warning not in run.warnings:
            turn.warn(warning)

    # Only now does it count: a call that could not run costs no attempt.
    if attempt.number > len(run.attempts):
        run.attempts.append(attempt)
        attempt = run.attempts[-1]
    judgement.take_draft(run, attempt, draft, request.model)
    if attempt.state == ATTEMPT_STATE_DRAFTING:
        turn.report(f"attempt {attempt.number}: {draft.problems[0]}", is_setback=True)
    else:
        _report(turn, attempt, f"wrote {', '.join(attempt.artifact.files_changed) or 'nothing'}")


async def verify(turn: Turn) -> None:
    run, attempt = turn.run, open_attempt(turn.run)
    assert attempt is not None
    if run.kind == RUN_KIND_CODE and (
        path := await turn.view.use(protected_path_written, run, attempt)
    ):
        judgement.reject(attempt, f"it writes {path}, which is withheld", [HINT_PROTECTED_FILE])
        _report(turn, attempt, "")
        return
    suite = suite_of(run)
    # A tree that is half built may break a test that a later task mends.
    suite.named_only = not is_final(run, attempt)
    request = VerifyRequest(
        artifact=await turn.view.use(whole_change, run, attempt),
        tree_id=await turn.view.use(checked_base, run),
        checks=_checks_due(run, attempt),
        suite=suite,
        test_patterns=run.order.project.test_patterns,
        environment=await turn.view.use(environment_of, run),
    )
    doing = f"attempt {attempt.number}: running the checks"
    verdict = await turn.call(doing, request, Verdict, attempt)
    judgement.take_verdict(run, attempt, verdict)
    _report(
        turn, attempt, verdict.reason if is_final(run, attempt) or request.checks else "accepted"
    )


async def review(turn: Turn) -> None:
    run, attempt = turn.run, open_attempt(turn.run)
    assert attempt is not None
    part = len(judgement.scored_reviews(attempt))
    request = ReviewRequest(
        artifact=await turn.view.use(whole_change, run, attempt),
        rubric=Rubric(criteria=[*run.division.sealed_criteria, *run.plan.rubric.criteria]),
        reviewer=run.order.verification_model,
        part=part,
        retry=sum(each.part == part for each in attempt.reviews),
    )
    doing = f"attempt {attempt.number}: reviewing" + (f" part {part + 1}" if part else "")
    opinion = (await turn.call(doing, request, Reviewed, attempt)).review
    judgement.take_review(run, attempt, opinion)
    if opinion.HasField("score"):
        _report(turn, attempt, f"scored {opinion.score:.2f}: {opinion.reason}")
    elif (request.retry + 1) % MOST_ASKS:
        turn.report(f"unusable review: {opinion.reason}", is_setback=True)
    elif run.order.review == REVIEW_MODE_GATE:
        raise CannotRunError(
            f"{request.reviewer} gave {counted(MOST_ASKS, 'unusable review')} ({opinion.reason}); "
            "start anew with another DEVFARM_VERIFICATION_MODEL, or let it try again"
        )
    else:
        attempt.state = ATTEMPT_STATE_ACCEPTED
        turn.warn(f"there is no review: {opinion.reason}")


def _checks_due(run: Run, attempt: Attempt) -> list[Check]:
    if is_final(run, attempt):
        return list(run.plan.checks)
    task_ids = [task.input.task_id for task in run.plan.tasks]
    so_far = task_ids[: task_ids.index(attempt.task_id) + 1]
    return [check for check in run.plan.checks if check.task_id in so_far]


def _report(turn: Turn, attempt: Attempt, success: str) -> None:
    text = f"attempt {attempt.number}: {attempt.reason or success}"
    turn.report(text, is_setback=bool(attempt.reason))
