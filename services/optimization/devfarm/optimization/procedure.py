"""Optimization's whole story. It is told from the start each time, as far as the results reach."""

from collections.abc import Iterator
from statistics import fmean

from devfarm.core.errors import InputError
from devfarm.optimization.confirmation import confirm
from devfarm.optimization.gate import LEAST_SCORED, gate
from devfarm.optimization.samples import ProbesNeededError, Results, Samples
from devfarm.v1.harness_pb2 import (
    ORIGIN_BASE,
    ORIGIN_COMPOSER,
    ORIGIN_DOMAIN,
    ORIGIN_INVARIANT,
    Origin,
)
from devfarm.v1.optimization_pb2 import (
    IMPROVEMENT_OUTCOME_KEEP_BASE,
    IMPROVEMENT_OUTCOME_NO_FAILURES,
    IMPROVEMENT_OUTCOME_PROPOSAL,
    SHIFT_IMPROVED,
    Advice,
    AdviseRequest,
    Assessment,
    GateVerdict,
)

_EDITORS = (ORIGIN_INVARIANT, ORIGIN_DOMAIN)

# The harness of each editor that has answered.
Offers = dict[Origin.ValueType, Origin.ValueType]


def advise(request: AdviseRequest) -> Advice:
    if not request.training_cases or request.rules.repeats < LEAST_SCORED:
        raise InputError(f"an improvement needs a training case, and {LEAST_SCORED} repeats")
    try:
        return _advise(request, Results(request))
    except ProbesNeededError as needed:
        return Advice(probes=needed.probes)


def _advise(request: AdviseRequest, results: Results) -> Advice:
    first = results.training(ORIGIN_BASE)
    if all(sample.passed == sample.scored for sample in first.values()):
        is_scored = any(sample.scored for sample in first.values())
        why = "no training case failed" if is_scored else "no training case could be scored"
        return Advice(
            assessment=Assessment(outcome=IMPROVEMENT_OUTCOME_NO_FAILURES, explanation=why)
        )

    offers = {offer.editor: offer.harness for offer in request.offers}
    for editor in _EDITORS:
        if editor not in offers:
            return Advice(editor=editor)
    if all(offers[editor] == ORIGIN_BASE for editor in _EDITORS):
        return Advice(assessment=_keep_base("neither editor made an edit that could be tried", []))
    for editor in _EDITORS:
        results.training(offers[editor])
    if ORIGIN_COMPOSER not in offers:
        return Advice(editor=ORIGIN_COMPOSER)
    return Advice(assessment=_assess(results, offers))


def _assess(results: Results, offers: Offers) -> Assessment:
    gates: list[GateVerdict] = []
    for harness in _contenders(results, offers):
        gates.append(gate(results, harness))
        if gates[-1].passed:
            return _confirmed(results, gates)
    why = f"no edit passed the gate: {gates[-1].explanation}" if gates else "no edit helped a case"
    return _keep_base(why, gates)


def _contenders(results: Results, offers: Offers) -> Iterator[Origin.ValueType]:
    """The composed harness; then each editor's own that helped a case, cheapest first."""
    composed = offers[ORIGIN_COMPOSER]
    if composed != ORIGIN_BASE:
        yield composed
    baseline = results.fresh_baseline()
    own = {
        offers[editor]: results.training(offers[editor])
        for editor in _EDITORS
        if offers[editor] not in (ORIGIN_BASE, composed)
    }
    helpful = [harness for harness, samples in own.items() if _helps(baseline, samples)]
    yield from sorted(helpful, key=lambda harness: _tokens_per_pass(own[harness]))


def _helps(before: Samples, after: Samples) -> bool:
    comparable = (case for case in before if before[case].scored and after[case].scored)
    return any(after[case].rate > before[case].rate for case in comparable)


def _tokens_per_pass(samples: Samples) -> float:
    return fmean(tokens for sample in samples.values() for tokens in sample.passing_tokens)


def _confirmed(results: Results, gates: list[GateVerdict]) -> Assessment:
    winner, repeats = gates[-1], results.rules.repeats
    improved = [each.case_number for each in winner.training if each.shift == SHIFT_IMPROVED]
    test = confirm(results, winner.harness, improved, first_repeat=2 * repeats)
    score = f"it won {test.wins} and lost {test.losses} of {test.pairs} fresh pairs"
    standing = "was confirmed" if test.confirmed else "was not confirmed"
    return Assessment(
        outcome=IMPROVEMENT_OUTCOME_PROPOSAL if test.confirmed else IMPROVEMENT_OUTCOME_KEEP_BASE,
        explanation=f"an edit passed the gate and {standing}: {score}",
        gates=gates,
        confirmation=test,
    )


def _keep_base(explanation: str, gates: list[GateVerdict]) -> Assessment:
    return Assessment(outcome=IMPROVEMENT_OUTCOME_KEEP_BASE, explanation=explanation, gates=gates)
