"""One step of an improvement: plan a case, go on with a probe, ask an editor, or ask what next."""

from dataclasses import replace

from devfarm.core.errors import CannotRunError
from devfarm.reconciler.improving.probing import begin_probe, end_probe, harnesses_of
from devfarm.reconciler.next_step import run_in_hand
from devfarm.reconciler.rules.events import finish
from devfarm.reconciler.rules.progress import MOST_ASKS
from devfarm.reconciler.steps.turn import Take, Turn
from devfarm.reconciler.store.database import StoreError
from devfarm.reconciler.walls.requests import advise_request, edit_request
from devfarm.v1.editor_pb2 import EditedHarness
from devfarm.v1.harness_pb2 import ORIGIN_BASE, Origin
from devfarm.v1.optimization_pb2 import IMPROVEMENT_OUTCOME_PROPOSAL, Advice, Offer, Probe
from devfarm.v1.run_pb2 import (
    FLAG_INJECTION,
    OUTCOME_ERROR,
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    Candidate,
    FinishedProbe,
    Run,
)

PROTECTING_PROBES = 6


async def plan_case(take: Take, turn: Turn) -> None:
    start = run_in_hand(turn.run)
    # The user may have agreed to downloads since, on resuming.
    start.order.environment.may_install |= turn.run.order.environment.may_install
    try:
        await take(replace(turn, run=start, outer=turn.run))
    except StoreError:
        raise
    except CannotRunError as error:
        raise CannotRunError(f"{start.order.spec_path}: {error}") from error
    if start.plan.questions:
        turn.warn(f"{start.order.spec_path} is too vague to check, and will not be scored")


async def begin(turn: Turn) -> None:
    begin_probe(turn.run)


async def go_on_with_probe(take: Take, turn: Turn) -> None:
    probe = turn.run.improvement.probe
    try:
        # Its own news is dropped; one line at its end is enough.
        await take(replace(turn, run=probe, outer=turn.run, news=[]))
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
        turn.report(f"{which}: passed")
    else:
        standing = "failed" if finished.result.HasField("passed") else "not scored"
        turn.report(f"{which}: {standing}: {finished.reason}", is_setback=True)


async def edit(turn: Turn) -> None:
    run, improvement = turn.run, turn.run.improvement
    editor, name = improvement.advice.editor, _name(improvement.advice.editor)
    edited = await turn.call(f"{name}: editing", edit_request(run, editor), EditedHarness)
    if edited.problem and improvement.unusable_replies + 1 < MOST_ASKS:
        improvement.unusable_replies += 1
        turn.report(f"{name}: unusable edit: {edited.problem}", is_setback=True)
        return
    candidate = _candidate(run, editor, edited)
    improvement.candidates.append(candidate)
    improvement.unusable_replies = 0
    improvement.ClearField("advice")
    news = f"refused: {candidate.refusal}" if candidate.refusal else edited.edit.note
    turn.report(f"{name}: {news}", is_setback=bool(candidate.refusal))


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
        text = (edited.harness.instructions, edited.harness.skills)
        alike = (o for o, h in harnesses_of(run).items() if (h.instructions, h.skills) == text)
        candidate.offer.harness = next(alike, editor)
    return candidate


async def ask_what_next(turn: Turn) -> None:
    run = turn.run
    advice = await turn.call("deciding what is next", advise_request(run.improvement), Advice)
    run.improvement.advice.CopyFrom(advice)
    if advice.HasField("assessment"):
        proposed = advice.assessment.outcome == IMPROVEMENT_OUTCOME_PROPOSAL
        finish(run, OUTCOME_PASSED if proposed else OUTCOME_FAILED, advice.assessment.explanation)


async def protect(turn: Turn) -> None:
    run, done, wanted = turn.run, turn.run.improvement.probes, PROTECTING_PROBES
    if done and not done[-1].result.passed:
        finish(run, OUTCOME_FAILED, f"fresh run {len(done)} of {wanted}: {done[-1].reason}")
    elif len(done) == wanted:
        finish(run, OUTCOME_PASSED, f"it passed {wanted} of {wanted} fresh runs")
    else:
        run.improvement.advice.probes.append(Probe(harness=ORIGIN_BASE, repeat=len(done)))


def _name(origin: Origin.ValueType) -> str:
    return Origin.Name(origin).removeprefix("ORIGIN_").lower()
