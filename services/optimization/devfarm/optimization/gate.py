"""The gate: a harness must help a training case, hurt no case, and not cost much more."""

from collections.abc import Sequence
from fractions import Fraction
from statistics import fmean

from devfarm.optimization.samples import Results, Sample
from devfarm.v1.harness_pb2 import ORIGIN_BASE, Origin
from devfarm.v1.optimization_pb2 import (
    SHIFT_HELD,
    SHIFT_IMPROVED,
    SHIFT_UNKNOWN,
    SHIFT_WORSE,
    CaseVerdict,
    CostVerdict,
    GateVerdict,
    Shift,
)

LEAST_GAIN = Fraction(2, 3)
LEAST_SCORED = 2
# A held-out case that drops is run this many more times, and may be one pass short in all.
RECHECKS = 3
REJECTING_DROP = 2

# One case under the base, and under the harness on trial.
Pair = tuple[Sample, Sample]


def gate(results: Results, harness: Origin.ValueType) -> GateVerdict:
    before, after = results.fresh_baseline(), results.training(harness)
    training = {case: (before[case], after[case]) for case in before}
    verdict = GateVerdict(
        harness=harness, training=[judge_training(case, *pair) for case, pair in training.items()]
    )
    shifts = {each.shift for each in verdict.training}
    if SHIFT_WORSE in shifts:
        verdict.explanation = "a training case got worse"
        return verdict
    if SHIFT_IMPROVED not in shifts:
        verdict.explanation = f"no training case's pass rate rose by {LEAST_GAIN}"
        return verdict

    held_out = _held_out_pairs(results, harness)
    repeats = results.rules.repeats
    verdict.held_out.extend(judge_held_out(case, *pair, repeats) for case, pair in held_out.items())
    if any(each.shift == SHIFT_WORSE for each in verdict.held_out):
        verdict.explanation = "a held-out case got worse"
        return verdict

    pairs = [*training.values(), *held_out.values()]
    verdict.cost.CopyFrom(judge_cost(pairs, results.rules.max_cost_increase))
    verdict.passed = verdict.cost.passed
    standing = "a training case improved and none got worse" if verdict.passed else "too costly"
    verdict.explanation = f"{standing}; {verdict.cost.explanation}"
    return verdict


def judge_training(case: int, before: Sample, after: Sample) -> CaseVerdict:
    if not before.scored or not after.scored:
        shift, why = SHIFT_UNKNOWN, "one side has no scored run"
    elif after.rate < before.rate:
        shift, why = SHIFT_WORSE, "its pass rate fell"
    elif after.rate == before.rate:
        shift, why = SHIFT_HELD, "its pass rate is the same"
    elif after.rate - before.rate < LEAST_GAIN:
        shift, why = SHIFT_HELD, f"its pass rate rose by less than {LEAST_GAIN}"
    elif min(before.scored, after.scored) < LEAST_SCORED:
        shift, why = SHIFT_HELD, f"a gain needs {LEAST_SCORED} scored runs on each side"
    else:
        shift, why = SHIFT_IMPROVED, f"its pass rate rose by {LEAST_GAIN} or more"
    return _case_verdict(case, before, after, shift, why)


def judge_held_out(case: int, before: Sample, after: Sample, repeats: int) -> CaseVerdict:
    limit = f"{REJECTING_DROP} in {repeats + RECHECKS}"
    if not before.scored or not after.scored:
        shift, why = SHIFT_UNKNOWN, "one side has no scored run"
    elif before.rate - after.rate >= Fraction(REJECTING_DROP, repeats + RECHECKS):
        shift, why = SHIFT_WORSE, f"its pass rate fell by {limit} or more"
    elif after.rate < before.rate:
        shift, why = SHIFT_HELD, f"its pass rate fell by less than {limit}"
    else:
        shift, why = SHIFT_HELD, "its pass rate did not fall"
    return _case_verdict(case, before, after, shift, why)


def judge_cost(pairs: Sequence[Pair], most_increase: float) -> CostVerdict:
    """A failure is often cheap, so only passing runs of the same cases can be compared."""
    tokens = [(a.passing_tokens, b.passing_tokens) for a, b in pairs if a.passed and b.passed]
    if not tokens:
        return CostVerdict(
            passed=True,
            explanation="cost could not be compared, since no case passes under both harnesses; "
            "a held-out case that reliably passes would mend that",
        )
    before, after = (sum(map(fmean, side)) for side in zip(*tokens, strict=True))
    if not before:
        return CostVerdict(
            passed=True, explanation="cost could not be compared, since no tokens were reported"
        )
    increase = (after - before) / before
    spread = sum(max(max(side) - min(side) for side in case) for case in tokens)
    change = f"tokens per passing run {'fell' if increase < 0 else 'rose'} by {abs(increase):.0%}"
    if increase <= most_increase:
        passed, explanation = True, change
    elif after - before <= spread:
        passed, explanation = True, f"{change}, which is within the spread between runs"
    else:
        passed, explanation = False, f"{change}, and the limit is {most_increase:.0%}"
    return CostVerdict(passed=passed, increase=increase, explanation=explanation)


def _held_out_pairs(results: Results, harness: Origin.ValueType) -> dict[int, Pair]:
    def pairs(cases: Sequence[int], repeats: int) -> dict[int, Pair]:
        before, after = results.of([ORIGIN_BASE, harness], cases, range(repeats))
        return {case: (before[case], after[case]) for case in cases}

    first = pairs(results.held_out_cases, results.rules.repeats)
    dropped = [case for case, (a, b) in first.items() if a.scored and b.scored and b.rate < a.rate]
    return first | pairs(dropped, results.rules.repeats + RECHECKS)


def _case_verdict(
    case: int, before: Sample, after: Sample, shift: Shift.ValueType, explanation: str
) -> CaseVerdict:
    return CaseVerdict(
        case_number=case,
        before=before.tally(),
        after=after.tally(),
        shift=shift,
        explanation=explanation,
    )
