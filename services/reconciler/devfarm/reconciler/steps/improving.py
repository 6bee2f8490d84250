"""One step of an improvement: plan a case, go on with a probe, ask an editor, or ask what next."""

from dataclasses import replace

from devfarm.core.errors import CannotRunError
from devfarm.reconciler.improving.probing import begin_probe, end_probe, harnesses_of, next_probe
from devfarm.reconciler.next_step import Step, next_step
from devfarm.reconciler.rules.events import finish
from devfarm.reconciler.rules.progress import MOST_ASKS
from devfarm.reconciler.steps.table import STEPS, Work
from devfarm.reconciler.steps.turn import Turn
from devfarm.reconciler.store.database import StoreError
from devfarm.reconciler.walls.requests import advise_request, edit_request
from devfarm.v1.editor_pb2 import EditedHarness
from devfarm.v1.harness_pb2 import ORIGIN_BASE, Harness, Origin
from devfarm.v1.optimization_pb2 import IMPROVEMENT_OUTCOME_PROPOSAL, Advice, Offer, Probe
from devfarm.v1.run_pb2 import (
    FLAG_INJECTION,
    LAYER_EDITOR,
    LAYER_EXECUTION,
    LAYER_OPTIMIZATION,
    LAYER_VERIFICATION,
    OUTCOME_ERROR,
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    Candidate,
    FinishedProbe,
    Run,
)
from devfarm.v1.runs_pb2 import EVENT_KIND_DONE, EVENT_KIND_SETBACK

PROTECTING_PROBES = 6


def run_in_hand(run: Run) -> Run:
    """Whose step is next: a probe's, that of a case still to be planned, or the run's own."""
    if run.improvement.HasField("probe"):
        return run.improvement.probe
    starts = (case.start for case in run.improvement.cases)
    return next((s for s in starts if next_step(s) not in (Step.EXECUTE, Step.CONCLUDE)), run)


def next_work(run: Run) -> Work:
    improvement, inner = run.improvement, run_in_hand(run)
    if not run.ready:
        return Work(_check_readiness)
    if inner is not run:
        take = _go_on_with_probe if improvement.HasField("probe") else _plan_case
        return Work(take, lambda _: _work_of(inner).model(inner.order))
    if next_probe(improvement) is not None:
        return Work(_begin_probe)
    if improvement.advice.editor:
        return Work(_edit, lambda _: improvement.editor_model)
    return Work(_protect if improvement.protecting else _ask_what_next)


def _work_of(inner: Run) -> Work:
    step = next_step(inner)
    assert step is not None
    return STEPS[step]


async def _check_readiness(turn: Turn) -> None:
    order, improvement = turn.run.order, turn.run.improvement
    await turn.check_readiness(LAYER_EXECUTION, order.execution_model)
    await turn.check_readiness(LAYER_VERIFICATION, order.verification_model)
    if not improvement.protecting:
        await turn.check_readiness(LAYER_OPTIMIZATION, "")
        await turn.check_readiness(LAYER_EDITOR, improvement.editor_model)
    turn.run.ready = True


async def _plan_case(turn: Turn) -> None:
    start = run_in_hand(turn.run)
    # The user may have agreed to downloads since, on resuming.
    start.order.environment.may_install |= turn.run.order.environment.may_install
    try:
        await _work_of(start).take(replace(turn, run=start, outer=turn.run))
    except StoreError:
        raise
    except CannotRunError as error:
        raise CannotRunError(f"{start.order.spec_path}: {error}") from error
    if start.plan.questions:
        turn.warn(f"{start.order.spec_path} is too vague to check, and will not be scored")


async def _begin_probe(turn: Turn) -> None:
    probe = next_probe(turn.run.improvement)
    assert probe is not None
    begin_probe(turn.run, probe)


async def _go_on_with_probe(turn: Turn) -> None:
    probe = turn.run.improvement.probe
    try:
        # Its own news is dropped; one line at its end is enough.
        await _work_of(probe).take(replace(turn, run=probe, outer=turn.run, news=[]))
    except StoreError:
        raise
    except CannotRunError as error:
        finish(probe, OUTCOME_ERROR, str(error))
    if probe.outcome:
        _report_probe(turn, probe.order.spec_path, end_probe(turn.run.improvement))


def _report_probe(turn: Turn, spec: str, finished: FinishedProbe) -> None:
    probe = finished.result.probe
    which = f"{spec}, {_name(probe.harness)} harness, repeat {probe.repeat}"
    if finished.result.passed:
        turn.report(EVENT_KIND_DONE, f"{which}: passed")
    else:
        standing = "failed" if finished.result.HasField("passed") else "not scored"
        turn.report(EVENT_KIND_SETBACK, f"{which}: {standing}: {finished.reason}")


async def _edit(turn: Turn) -> None:
    run, improvement = turn.run, turn.run.improvement
    editor, name = improvement.advice.editor, _name(improvement.advice.editor)
    edited = await turn.call(f"{name}: editing", edit_request(run, editor), EditedHarness)
    if edited.problem and improvement.unusable_replies + 1 < MOST_ASKS:
        improvement.unusable_replies += 1
        turn.report(EVENT_KIND_SETBACK, f"{name}: unusable edit: {edited.problem}")
        return
    candidate = _candidate(run, editor, edited)
    improvement.candidates.append(candidate)
    improvement.unusable_replies = 0
    improvement.ClearField("advice")
    if candidate.refusal:
        turn.report(EVENT_KIND_SETBACK, f"{name}: refused: {candidate.refusal}")
    else:
        turn.report(EVENT_KIND_DONE, f"{name}: {edited.edit.note}")


def _candidate(run: Run, editor: Origin.ValueType, edited: EditedHarness) -> Candidate:
    candidate = Candidate(offer=Offer(editor=editor, harness=ORIGIN_BASE), edit=edited.edit)
    if edited.problem:
        candidate.refusal = f"none of {MOST_ASKS} replies could be used: {edited.problem}"
        return candidate
    candidate.harness.CopyFrom(edited.harness)
    if edited.injection:
        candidate.refusal = f"it resembles prompt injection: {edited.injection}"
        candidate.flags.append(FLAG_INJECTION)
    else:
        alike = (o for o, known in harnesses_of(run).items() if _same_text(known, edited.harness))
        candidate.offer.harness = next(alike, editor)
    return candidate


async def _ask_what_next(turn: Turn) -> None:
    run = turn.run
    advice = await turn.call("deciding what is next", advise_request(run.improvement), Advice)
    run.improvement.advice.CopyFrom(advice)
    if advice.HasField("assessment"):
        proposed = advice.assessment.outcome == IMPROVEMENT_OUTCOME_PROPOSAL
        finish(run, OUTCOME_PASSED if proposed else OUTCOME_FAILED, advice.assessment.explanation)


async def _protect(turn: Turn) -> None:
    run, done, wanted = turn.run, turn.run.improvement.probes, PROTECTING_PROBES
    if done and not done[-1].result.passed:
        finish(run, OUTCOME_FAILED, f"fresh run {len(done)} of {wanted}: {done[-1].reason}")
    elif len(done) == wanted:
        finish(run, OUTCOME_PASSED, f"it passed {wanted} of {wanted} fresh runs")
    else:
        run.improvement.advice.probes.append(Probe(harness=ORIGIN_BASE, repeat=len(done)))


def _same_text(one: Harness, other: Harness) -> bool:
    return (one.instructions, one.skills) == (other.instructions, other.skills)


def _name(origin: Origin.ValueType) -> str:
    return Origin.Name(origin).removeprefix("ORIGIN_").lower()
