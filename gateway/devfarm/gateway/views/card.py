"""The review card: all that a person needs to decide on a proposal, in Markdown."""

import difflib
import math
from collections.abc import Iterator

from devfarm.core.templates import fenced
from devfarm.core.text import counted
from devfarm.gateway.operations.records import word
from devfarm.gateway.views import words
from devfarm.gateway.views.words import code_span
from devfarm.v1 import optimization_pb2 as optimization
from devfarm.v1 import run_pb2
from devfarm.v1.harness_pb2 import ORIGIN_BASE, Harness, Origin, Tally
from devfarm.v1.improvements_pb2 import PROPOSAL_STATE_PENDING, ImprovementReport, ProposalState
from devfarm.v1.run_pb2 import Candidate

FLAG_WORDING = {
    run_pb2.FLAG_QUOTES_CHECK: "it quotes a sealed check",
    run_pb2.FLAG_PASTES_SOLUTION: "it pastes code that solves a training case",
    run_pb2.FLAG_INJECTION: "it looks like prompt injection",
    run_pb2.FLAG_UNNAMED_SKILL: "it has a skill that the instructions never name",
}


def review_card(report: ImprovementReport) -> str:
    return "\n\n".join(_blocks(report))


def proposed(report: ImprovementReport) -> Candidate | None:
    if report.outcome != optimization.IMPROVEMENT_OUTCOME_PROPOSAL:
        return None
    winner = report.assessment.gates[-1].harness
    return next(each for each in report.candidates if each.offer.editor == winner)


def pass_cubed(tally: Tally) -> float | None:
    """The chance that three runs, drawn from those scored, all pass."""
    return math.comb(tally.passed, 3) / math.comb(tally.scored, 3) if tally.scored >= 3 else None


def harness_diff(before: Harness, after: Harness) -> str:
    """As a patch of its Markdown files."""
    old, new = _files(before), _files(after)
    return "\n".join(
        line
        for path in old | new
        for line in difflib.unified_diff(
            old.get(path, []), new.get(path, []), f"a/{path}", f"b/{path}", lineterm=""
        )
    )


def _files(harness: Harness) -> dict[str, list[str]]:
    return {"instructions.md": harness.instructions.splitlines()} | {
        f"skills/{skill.name}.md": [
            f"Keywords: {', '.join(skill.keywords)}",
            "",
            *skill.text.splitlines(),
        ]
        for skill in harness.skills
    }


def _blocks(report: ImprovementReport) -> Iterator[str]:
    title = f"Improvement {report.run_id}".rstrip()
    yield f"# {title}: {word(optimization.ImprovementOutcome, report.outcome) or 'unfinished'}"
    yield "\n".join(_facts(report))
    if (winner := proposed(report)) is not None:
        yield from _candidate(report, winner, "Proposed: the")
    for number, gate in enumerate(report.assessment.gates, 1):
        yield from _gate(report, number, gate)
    for candidate in report.candidates:
        if candidate != winner:
            yield from _candidate(report, candidate, "The")
    if report.state == PROPOSAL_STATE_PENDING:
        yield f"Nothing is applied until you run `devfarm proposals approve {report.run_id}`."


def _facts(report: ImprovementReport) -> Iterator[str]:
    held_out = sum(case.held_out for case in report.cases)
    tokens = report.usage.input_tokens + report.usage.output_tokens
    if report.reason:
        yield f"- Why: {code_span(report.reason)}"
    yield f"- Against harness {report.base.version}"
    yield f"- Cases: {len(report.cases) - held_out} for training, {held_out} held out"
    yield f"- Spent: {counted(report.probes, 'probe')}, {tokens:,} tokens"
    yield f"- Cost: {words.cost(report.usage)}"
    if report.state:
        yield f"- State: {word(ProposalState, report.state)}"
    for each in report.decisions:
        when = each.decided_at.ToDatetime().strftime("%Y-%m-%d %H:%M UTC")
        yield f"  - {word(ProposalState, each.state)} by {code_span(each.decided_by)}, {when}"


def _candidate(report: ImprovementReport, candidate: Candidate, article: str) -> Iterator[str]:
    offer = candidate.offer
    yield f"## {article} {word(Origin, offer.editor)} edit"
    if candidate.edit.note:
        yield f"The editor's note: {code_span(candidate.edit.note)}"
    if candidate.refusal:
        yield f"Refused: {code_span(candidate.refusal)}"
    elif offer.harness == ORIGIN_BASE:
        yield "It changes nothing."
    elif offer.harness != offer.editor:
        yield f"It is the same as the {word(Origin, offer.harness)} edit."
        return
    yield from (f"**Flag:** {FLAG_WORDING[flag]}." for flag in candidate.flags)
    if candidate.HasField("harness") and (diff := harness_diff(report.base, candidate.harness)):
        yield fenced(diff, "diff")


def _gate(report: ImprovementReport, number: int, gate: optimization.GateVerdict) -> Iterator[str]:
    standing = "passed" if gate.passed else "was rejected"
    yield f"## Gate {number}: the {word(Origin, gate.harness)} edit {standing}"
    yield f"{gate.explanation.capitalize()}."
    headings = ["Case", "Use", "Before", "After", "pass^3", "Verdict"]
    yield words.table(headings, (_row(report, each) for each in (*gate.training, *gate.held_out)))


def _row(report: ImprovementReport, verdict: optimization.CaseVerdict) -> list[str]:
    case, sides = report.cases[verdict.case_number], (verdict.before, verdict.after)
    return [
        code_span(case.spec_path),
        "held out" if case.held_out else "training",
        *(f"{tally.passed}/{tally.scored}" for tally in sides),
        " → ".join("n/a" if each is None else f"{each:.0%}" for each in map(pass_cubed, sides)),
        f"{word(optimization.Shift, verdict.shift)}: {verdict.explanation}",
    ]
