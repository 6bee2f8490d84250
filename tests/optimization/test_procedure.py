"""Results are written by repeat number: + passed, - failed, ? unscored. The last one repeats."""

from dataclasses import dataclass

import pytest

from devfarm.core.errors import InputError
from devfarm.optimization.procedure import advise
from devfarm.v1.harness_pb2 import ORIGIN_BASE as BASE
from devfarm.v1.harness_pb2 import ORIGIN_COMPOSER as COMPOSER
from devfarm.v1.harness_pb2 import ORIGIN_DOMAIN as DOMAIN
from devfarm.v1.harness_pb2 import ORIGIN_INVARIANT as INVARIANT
from devfarm.v1.optimization_pb2 import IMPROVEMENT_OUTCOME_KEEP_BASE as KEEP_BASE
from devfarm.v1.optimization_pb2 import IMPROVEMENT_OUTCOME_NO_FAILURES as NO_FAILURES
from devfarm.v1.optimization_pb2 import IMPROVEMENT_OUTCOME_PROPOSAL as PROPOSAL
from devfarm.v1.optimization_pb2 import AdviseRequest, Assessment, Rules


@dataclass
class Story:
    assessment: Assessment
    request: AdviseRequest

    @property
    def gates(self):
        return [(gate.harness, gate.passed) for gate in self.assessment.gates]

    def repeats(self, case, harness):
        probes = (result.probe for result in self.request.results)
        return [p.repeat for p in probes if (p.case_number, p.harness) == (case, harness)]


def improve(*training, held_out=(), offers=None, tokens=None, repeats=3):
    cases = [*training, *held_out]
    request = AdviseRequest(
        rules=Rules(repeats=repeats, max_cost_increase=0.5),
        training_cases=range(len(training)),
        held_out_cases=range(len(training), len(cases)),
    )
    while not (advice := advise(request)).HasField("assessment"):
        if editor := advice.editor:
            request.offers.add(editor=editor, harness=(offers or {}).get(editor, editor))
        for probe in advice.probes:
            marks = cases[probe.case_number].get(probe.harness, "-")
            passed = {"+": True, "-": False, "?": None}[marks[min(probe.repeat, len(marks) - 1)]]
            spent = (tokens or {}).get(probe.harness, 100)
            request.results.add(probe=probe, passed=passed, tokens=spent)
    return Story(advice.assessment, request)


MENDED = {COMPOSER: "+"}


@pytest.mark.parametrize(("marks", "why"), [("+", "failed"), ("+?+", "failed"), ("?", "be scored")])
def test_it_stops_before_any_editing_if_nothing_fails(marks, why):
    story = improve({BASE: marks}, held_out=[{BASE: "-"}])

    assert story.assessment.outcome == NO_FAILURES
    assert story.assessment.explanation.endswith(why)
    assert (len(story.request.results), len(story.request.offers)) == (3, 0)


def test_a_real_gain_is_proposed_after_six_fresh_pairs():
    story = improve(MENDED)

    assert story.assessment.outcome == PROPOSAL
    assert [offer.editor for offer in story.request.offers] == [INVARIANT, DOMAIN, COMPOSER]
    assert story.repeats(0, INVARIANT) == story.repeats(0, DOMAIN) == [0, 1, 2]
    assert story.repeats(0, BASE) == list(range(12))
    assert story.repeats(0, COMPOSER) == [0, 1, 2, *range(6, 12)]


def test_the_gate_never_compares_with_the_unlucky_runs_that_began_it():
    story = improve({BASE: "---+", COMPOSER: "+"})

    assert (story.assessment.outcome, story.gates) == (KEEP_BASE, [(COMPOSER, False)])
    assert story.assessment.gates[0].training[0].before.passed == 3


def test_a_gain_does_not_make_up_for_a_training_case_that_gets_worse():
    story = improve(MENDED, {BASE: "+", COMPOSER: "++-"}, held_out=[{BASE: "+"}])

    assert "a training case got worse" in story.assessment.explanation
    assert story.repeats(2, BASE) == []


@pytest.mark.parametrize(
    ("marks", "repeats", "runs", "outcome"),
    [
        ("+", 3, 3, PROPOSAL),
        ("+?+", 3, 3, PROPOSAL),
        ("-+", 3, 6, PROPOSAL),
        ("-++-+", 3, 6, KEEP_BASE),
        ("--+", 3, 6, KEEP_BASE),
        ("-+", 5, 8, PROPOSAL),
    ],
)
def test_a_held_out_case_that_drops_runs_three_more_times(marks, repeats, runs, outcome):
    steady = {BASE: "+", COMPOSER: "+"}

    story = improve(MENDED, held_out=[{BASE: "+", COMPOSER: marks}, steady], repeats=repeats)

    assert story.assessment.outcome == outcome
    assert story.repeats(1, BASE) == story.repeats(1, COMPOSER) == list(range(runs))
    assert story.repeats(2, COMPOSER) == list(range(repeats))


def test_a_held_out_case_lets_the_gate_see_the_cost():
    dear = {COMPOSER: 200}

    assert improve(MENDED, tokens=dear).assessment.outcome == PROPOSAL
    story = improve(MENDED, held_out=[{BASE: "+", COMPOSER: "+"}], tokens=dear)
    assert story.assessment.outcome == KEEP_BASE
    assert "rose by 100%" in story.assessment.explanation


def test_editors_own_harnesses_follow_cheapest_first_against_the_same_baseline():
    story = improve({INVARIANT: "+", DOMAIN: "+--"}, tokens={DOMAIN: 90})

    assert story.gates == [(COMPOSER, False), (DOMAIN, False), (INVARIANT, True)]
    assert story.assessment.outcome == PROPOSAL
    assert story.repeats(0, BASE) == list(range(12))


@pytest.mark.parametrize(
    ("offers", "gates"),
    [
        ({}, [(COMPOSER, False), (DOMAIN, False)]),
        ({COMPOSER: BASE}, [(DOMAIN, False)]),
        ({COMPOSER: DOMAIN}, [(DOMAIN, False)]),
        ({COMPOSER: BASE, DOMAIN: BASE}, []),
    ],
)
def test_a_harness_meets_the_gate_once_and_only_if_composed_or_helpful(offers, gates):
    assert improve({DOMAIN: "+-"}, offers=offers).gates == gates


def test_there_is_nothing_to_compose_if_neither_editor_changes_anything():
    story = improve(MENDED, offers={INVARIANT: BASE, DOMAIN: BASE})

    assert story.assessment.outcome == KEEP_BASE
    assert (len(story.request.results), len(story.request.offers)) == (3, 2)


@pytest.mark.parametrize(
    ("base", "winner", "expected"),
    [
        ("-", "+", (True, 6, 6, 0)),
        ("+-", "-+", (True, 10, 9, 1)),
        ("++-", "--+", (True, 13, 11, 2)),
        ("??-", "+", (True, 8, 6, 0)),
        ("+-", "?+", (True, 7, 6, 0)),
        ("-", "+++++-", (False, 20, 5, 0)),
        ("+", "+", (False, 15, 0, 0)),
        ("+", "-", (False, 4, 0, 4)),
    ],
)
def test_confirmation_bets_only_on_pairs_that_differ(base, winner, expected):
    assessment = improve({BASE: "------" + base, COMPOSER: "++++++" + winner}).assessment

    test = assessment.confirmation
    assert (test.confirmed, test.pairs, test.wins, test.losses) == expected
    assert assessment.outcome == (PROPOSAL if test.confirmed else KEEP_BASE)


def test_confirmation_takes_the_improved_cases_in_turn():
    story = improve(MENDED, {}, MENDED)

    assert [story.repeats(case, COMPOSER)[3:] for case in range(3)] == [[6, 7, 8], [], [6, 7, 8]]


@pytest.mark.parametrize(("cases", "repeats"), [([], 3), ([0], 1)])
def test_rules_under_which_no_gain_could_count_are_refused(cases, repeats):
    with pytest.raises(InputError):
        advise(AdviseRequest(training_cases=cases, rules=Rules(repeats=repeats)))
