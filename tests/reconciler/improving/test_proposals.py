import pytest

from devfarm.core.errors import InputError
from devfarm.core.harness import built_in_harness
from devfarm.reconciler.improving.proposals import decide, harness_in_force, state_of
from devfarm.v1.harness_pb2 import ORIGIN_DOMAIN
from devfarm.v1.improvements_pb2 import PROPOSAL_STATE_APPROVED as APPROVED
from devfarm.v1.improvements_pb2 import PROPOSAL_STATE_PENDING as PENDING
from devfarm.v1.improvements_pb2 import PROPOSAL_STATE_REJECTED as REJECTED
from devfarm.v1.improvements_pb2 import PROPOSAL_STATE_ROLLED_BACK as ROLLED_BACK
from devfarm.v1.improvements_pb2 import PROPOSAL_STATE_STALE as STALE
from devfarm.v1.optimization_pb2 import IMPROVEMENT_OUTCOME_PROPOSAL
from devfarm.v1.run_pb2 import Run


class History(list):
    def propose(self, name):
        run = Run(run_id=name, harness=harness_in_force(self))
        offer = {"editor": ORIGIN_DOMAIN, "harness": ORIGIN_DOMAIN}
        run.improvement.candidates.add(offer=offer, harness={"instructions": name})
        run.improvement.advice.assessment.outcome = IMPROVEMENT_OUTCOME_PROPOSAL
        run.improvement.advice.assessment.gates.add(harness=ORIGIN_DOMAIN, passed=True)
        return run

    def decide(self, run, state):
        self.append(decide(run, state, "someone", self))
        harness = harness_in_force(self)
        return harness.version, harness.instructions


def test_a_proposal_against_an_older_harness_is_stale_and_can_only_be_rejected():
    history = History()
    first, second = history.propose("a"), history.propose("b")
    history.decide(first, APPROVED)

    assert state_of(second, history) == STALE
    with pytest.raises(InputError, match="stale: it was made against harness 1, and 2 is in"):
        history.decide(second, APPROVED)
    assert history.decide(second, REJECTED) == (2, "a")


def test_a_rollback_restores_the_base_and_no_version_is_used_twice():
    history = History()
    first, second = history.propose("a"), history.propose("b")
    history.decide(first, APPROVED)

    assert history.decide(first, ROLLED_BACK) == (1, built_in_harness().instructions)
    assert state_of(second, history) == PENDING
    assert history.decide(second, APPROVED) == (3, "b")


def test_approvals_are_rolled_back_newest_first():
    history = History()
    history.decide(first := history.propose("a"), APPROVED)
    history.decide(second := history.propose("b"), APPROVED)

    with pytest.raises(InputError, match="proposal b was approved after"):
        history.decide(first, ROLLED_BACK)
    assert history.decide(second, ROLLED_BACK) == (2, "a")
    assert history.decide(first, ROLLED_BACK)[0] == 1


@pytest.mark.parametrize(
    ("earlier", "wanted"),
    [
        ([], ROLLED_BACK),
        ([], PENDING),
        ([APPROVED], APPROVED),
        ([APPROVED], REJECTED),
        ([REJECTED], APPROVED),
        ([APPROVED, ROLLED_BACK], APPROVED),
        ([APPROVED, ROLLED_BACK], ROLLED_BACK),
    ],
)
def test_a_decision_that_the_state_does_not_allow_is_refused(earlier, wanted):
    history = History()
    run = history.propose("a")
    for state in earlier:
        history.decide(run, state)

    with pytest.raises(InputError):
        history.decide(run, wanted)
