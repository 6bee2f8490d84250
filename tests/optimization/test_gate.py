import pytest

from devfarm.optimization.gate import judge_cost, judge_held_out, judge_training
from devfarm.optimization.samples import Sample
from devfarm.v1.optimization_pb2 import SHIFT_HELD, SHIFT_IMPROVED, SHIFT_UNKNOWN, SHIFT_WORSE


def sample(tally):
    passed, scored = map(int, tally.split("/"))
    return Sample(scored, (100,) * passed)


@pytest.mark.parametrize(
    ("before", "after", "shift", "explanation"),
    [
        ("0/3", "2/3", SHIFT_IMPROVED, "rose by 2/3 or more"),
        ("1/3", "3/3", SHIFT_IMPROVED, "rose by 2/3 or more"),
        ("0/2", "2/2", SHIFT_IMPROVED, "rose by 2/3 or more"),
        ("1/6", "5/6", SHIFT_IMPROVED, "rose by 2/3 or more"),
        ("0/3", "1/3", SHIFT_HELD, "less than 2/3"),
        ("2/3", "3/3", SHIFT_HELD, "less than 2/3"),
        ("0/5", "3/5", SHIFT_HELD, "less than 2/3"),
        ("0/1", "3/3", SHIFT_HELD, "needs 2 scored runs"),
        ("0/3", "1/1", SHIFT_HELD, "needs 2 scored runs"),
        ("3/3", "2/2", SHIFT_HELD, "the same"),
        ("3/3", "2/3", SHIFT_WORSE, "fell"),
        ("1/3", "0/1", SHIFT_WORSE, "fell"),
        ("3/3", "0/0", SHIFT_UNKNOWN, "no scored run"),
        ("0/0", "3/3", SHIFT_UNKNOWN, "no scored run"),
    ],
)
def test_a_training_case_improves_by_two_runs_in_three(before, after, shift, explanation):
    verdict = judge_training(7, sample(before), sample(after))

    assert (verdict.case_number, verdict.shift) == (7, shift)
    assert explanation in verdict.explanation
    assert f"{verdict.before.passed}/{verdict.before.scored}" == before
    assert f"{verdict.after.passed}/{verdict.after.scored}" == after


@pytest.mark.parametrize(
    ("before", "after", "repeats", "shift"),
    [
        ("3/3", "3/3", 3, SHIFT_HELD),
        ("1/3", "3/3", 3, SHIFT_HELD),
        ("6/6", "5/6", 3, SHIFT_HELD),
        ("6/6", "4/6", 3, SHIFT_WORSE),
        ("3/6", "1/6", 3, SHIFT_WORSE),
        ("6/6", "3/4", 3, SHIFT_HELD),
        ("8/8", "7/8", 5, SHIFT_HELD),
        ("8/8", "6/8", 5, SHIFT_WORSE),
        ("3/3", "0/0", 3, SHIFT_UNKNOWN),
    ],
)
def test_a_held_out_case_is_worse_by_two_pooled_runs(before, after, repeats, shift):
    assert judge_held_out(0, sample(before), sample(after), repeats).shift == shift


@pytest.mark.parametrize(
    ("cases", "limit", "passed", "explanation"),
    [
        ([([100, 100], [150, 150])], 0.5, True, "rose by 50%"),
        ([([100, 100], [151, 151])], 0.5, False, "rose by 51%, and the limit is 50%"),
        ([([100], [200])], 1.0, True, "rose by 100%"),
        ([([100], [101])], 0, False, "rose by 1%"),
        ([([100], [80, 80, 80])], 0.5, True, "fell by 20%"),
        ([([40, 160], [200, 200])], 0.5, True, "rose by 100%, which is within the spread"),
        ([([90, 110], [190, 210])], 0.5, False, "rose by 100%"),
        ([([], [9000]), ([100], [110])], 0.5, True, "rose by 10%"),
        ([([9000], []), ([100], [200])], 0.5, False, "rose by 100%"),
        ([([100], [200]), ([900], [900])], 0.5, True, "rose by 10%"),
        ([([], [9000])], 0.5, True, "a held-out case that reliably passes would mend that"),
        ([([0], [0])], 0.5, True, "no tokens were reported"),
    ],
)
def test_cost_is_compared_on_cases_that_pass_under_both(cases, limit, passed, explanation):
    pairs = [(Sample(3, tuple(before)), Sample(3, tuple(after))) for before, after in cases]

    verdict = judge_cost(pairs, limit)

    assert verdict.passed == passed
    assert explanation in verdict.explanation
    assert verdict.HasField("increase") == ("could not be compared" not in verdict.explanation)
