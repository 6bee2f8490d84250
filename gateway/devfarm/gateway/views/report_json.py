"""The JSON of `--json` for improvements, cases and statistics. Programs depend on every key."""

from typing import Any

from devfarm.gateway.operations.records import word
from devfarm.gateway.views.card import harness_diff, pass_cubed, proposed
from devfarm.gateway.views.run_json import usage_json
from devfarm.v1 import improvements_pb2 as api
from devfarm.v1 import optimization_pb2 as optimization
from devfarm.v1.harness_pb2 import Harness, Origin, Tally
from devfarm.v1.run_pb2 import Candidate, Flag
from devfarm.v1.task_pb2 import Hint

Json = dict[str, Any]


def report_json(report: api.ImprovementReport) -> Json:
    assessment, winner = report.assessment, proposed(report)
    is_tested = assessment.HasField("confirmation")
    return {
        "run_id": report.run_id or None,
        "outcome": word(optimization.ImprovementOutcome, report.outcome) or None,
        "reason": report.reason or None,
        "created_at": report.created_at.ToJsonString(),
        "base_version": report.base.version,
        "proposed": None if winner is None else word(Origin, winner.offer.editor),
        "state": word(api.ProposalState, report.state) or None,
        "probes": report.probes,
        **usage_json(report.usage),
        "cases": list(map(case_json, report.cases)),
        "candidates": [_candidate(report.base, each) for each in report.candidates],
        "gates": list(map(_gate, assessment.gates)),
        "confirmation": _confirmation(assessment.confirmation) if is_tested else None,
        "decisions": list(map(decision_json, report.decisions)),
    }


def case_json(case: api.CaseSummary) -> Json:
    return {
        "run_id": case.run_id or None,
        "spec": case.spec_path,
        "repository": case.repository,
        "held_out": case.held_out,
        "label": case.label or None,
    }


def decision_json(decision: api.Decision) -> Json:
    return {
        "run_id": decision.run_id,
        "state": word(api.ProposalState, decision.state),
        "decided_by": decision.decided_by,
        "decided_at": decision.decided_at.ToJsonString(),
        "harness_version": decision.harness.version,
    }


def stats_json(stats: api.Stats) -> Json:
    scored = stats.passed + stats.failed
    return ({"day": stats.day} if stats.day else {}) | {
        "harness_version": stats.harness_version,
        "runs": stats.runs,
        "passed": stats.passed,
        "failed": stats.failed,
        "pass_rate": stats.passed / scored if scored else None,
        "attempts": stats.attempts,
        "seconds": round(stats.seconds, 3),
        **usage_json(stats.usage),
        "hints": {word(Hint, each.hint): each.attempts for each in stats.hints},
    }


def _candidate(base: Harness, candidate: Candidate) -> Json:
    is_written = candidate.HasField("harness")
    return {
        "editor": word(Origin, candidate.offer.editor),
        "tried_as": word(Origin, candidate.offer.harness),
        "note": candidate.edit.note,
        "refusal": candidate.refusal or None,
        "flags": [word(Flag, flag) for flag in candidate.flags],
        "diff": harness_diff(base, candidate.harness) if is_written else None,
    }


def _gate(gate: optimization.GateVerdict) -> Json:
    return {
        "harness": word(Origin, gate.harness),
        "passed": gate.passed,
        "reason": gate.explanation,
        "cases": list(map(_case_verdict, [*gate.training, *gate.held_out])),
        "cost_increase": gate.cost.increase if gate.cost.HasField("increase") else None,
    }


def _case_verdict(verdict: optimization.CaseVerdict) -> Json:
    return {
        "case": verdict.case_number,
        "before": _tally(verdict.before),
        "after": _tally(verdict.after),
        "verdict": word(optimization.Shift, verdict.shift),
        "reason": verdict.explanation,
    }


def _tally(tally: Tally) -> Json:
    return {"passed": tally.passed, "scored": tally.scored, "pass_cubed": pass_cubed(tally)}


def _confirmation(test: optimization.Confirmation) -> Json:
    return {
        "confirmed": test.confirmed,
        "pairs": test.pairs,
        "wins": test.wins,
        "losses": test.losses,
    }
