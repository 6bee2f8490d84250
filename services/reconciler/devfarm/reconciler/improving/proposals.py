"""Where a proposal stands, and what a person may decide. Both follow from the list of decisions."""

from collections.abc import Sequence

from devfarm.core.errors import InputError
from devfarm.core.harness import built_in_harness
from devfarm.core.text import one_line
from devfarm.reconciler.improving.cases import summary_of
from devfarm.reconciler.improving.flags import flags_of
from devfarm.reconciler.improving.probing import harnesses_of
from devfarm.reconciler.rules.summary import summarise
from devfarm.v1.harness_pb2 import Harness
from devfarm.v1.improvements_pb2 import (
    PROPOSAL_STATE_APPROVED,
    PROPOSAL_STATE_PENDING,
    PROPOSAL_STATE_REJECTED,
    PROPOSAL_STATE_ROLLED_BACK,
    PROPOSAL_STATE_STALE,
    PROPOSAL_STATE_UNSPECIFIED,
    Decision,
    ImprovementReport,
    ProposalState,
)
from devfarm.v1.optimization_pb2 import (
    IMPROVEMENT_OUTCOME_BUDGET_EXCEEDED,
    IMPROVEMENT_OUTCOME_OUTAGE,
    IMPROVEMENT_OUTCOME_PROPOSAL,
    IMPROVEMENT_OUTCOME_UNSPECIFIED,
)
from devfarm.v1.run_pb2 import OUTCOME_ERROR, OUTCOME_FAILED, Run

# How the control loop ends a run that has not come to its own end.
_STOPPED = {
    OUTCOME_ERROR: IMPROVEMENT_OUTCOME_OUTAGE,
    OUTCOME_FAILED: IMPROVEMENT_OUTCOME_BUDGET_EXCEEDED,
}


def harness_in_force(decisions: Sequence[Decision]) -> Harness:
    return decisions[-1].harness if decisions else built_in_harness()


def proposal_in_force(decisions: Sequence[Decision]) -> str:
    harness = harness_in_force(decisions)
    for decision in decisions:
        if decision.state == PROPOSAL_STATE_APPROVED and decision.harness == harness:
            return decision.run_id
    raise InputError("the built-in harness is in force; there is nothing to roll back")


def state_of(run: Run, decisions: Sequence[Decision]) -> ProposalState.ValueType:
    if run.improvement.advice.assessment.outcome != IMPROVEMENT_OUTCOME_PROPOSAL:
        return PROPOSAL_STATE_UNSPECIFIED
    if own := [each for each in decisions if each.run_id == run.run_id]:
        return own[-1].state
    is_current = run.harness.version == harness_in_force(decisions).version
    return PROPOSAL_STATE_PENDING if is_current else PROPOSAL_STATE_STALE


def decide(
    run: Run, wanted: ProposalState.ValueType, who: str, decisions: Sequence[Decision]
) -> Decision:
    _check(run, wanted, decisions)
    if not who.strip():
        raise InputError("a decision needs the name of who made it")
    decision = Decision(run_id=run.run_id, state=wanted, decided_by=one_line(who))
    decision.decided_at.GetCurrentTime()
    if wanted == PROPOSAL_STATE_APPROVED:
        winner = run.improvement.advice.assessment.gates[-1].harness
        decision.harness.CopyFrom(harnesses_of(run)[winner])
        # A number is never used again, even after a rollback, since runs are counted under it.
        decision.harness.version = max([1, *(each.harness.version for each in decisions)]) + 1
    elif wanted == PROPOSAL_STATE_ROLLED_BACK:
        decision.harness.CopyFrom(run.harness)
    else:
        decision.harness.CopyFrom(harness_in_force(decisions))
    return decision


def report_of(run: Run, decisions: Sequence[Decision]) -> ImprovementReport:
    improvement, advice = run.improvement, run.improvement.advice
    report = ImprovementReport(
        run_id=run.run_id,
        created_at=run.created_at,
        outcome=advice.assessment.outcome
        or _STOPPED.get(run.outcome, IMPROVEMENT_OUTCOME_UNSPECIFIED),
        reason=run.reason,
        usage=summarise(run).usage,
        probes=len(improvement.probes),
        base=run.harness,
        cases=map(summary_of, improvement.cases),
        candidates=improvement.candidates,
        assessment=advice.assessment if advice.HasField("assessment") else None,
        state=state_of(run, decisions),
        decisions=[each for each in decisions if each.run_id == run.run_id],
    )
    for candidate in report.candidates:
        candidate.flags.extend(flags_of(candidate, improvement))
    return report


def _check(run: Run, wanted: ProposalState.ValueType, decisions: Sequence[Decision]) -> None:
    state, name = state_of(run, decisions), f"proposal {run.run_id}"
    if not state:
        raise InputError(f"{run.run_id} made no proposal; `devfarm proposals list` shows them")
    if wanted == PROPOSAL_STATE_ROLLED_BACK:
        if state != PROPOSAL_STATE_APPROVED:
            raise InputError(f"{name} is not in force; there is nothing to roll back")
        if (later := proposal_in_force(decisions)) != run.run_id:
            raise InputError(f"proposal {later} was approved after {name}; roll that back first")
    elif wanted not in (PROPOSAL_STATE_APPROVED, PROPOSAL_STATE_REJECTED):
        raise InputError("a proposal can only be approved, rejected or rolled back")
    elif state not in (PROPOSAL_STATE_PENDING, PROPOSAL_STATE_STALE):
        raise InputError(f"{name} is decided already; see `devfarm proposals show {run.run_id}`")
    elif state == PROPOSAL_STATE_STALE and wanted == PROPOSAL_STATE_APPROVED:
        raise InputError(
            f"{name} is stale: it was made against harness {run.harness.version}, and "
            f"{harness_in_force(decisions).version} is in force; run `devfarm improve` again"
        )
