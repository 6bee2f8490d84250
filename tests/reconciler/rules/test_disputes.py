import pytest

from devfarm.reconciler.rules.disputes import find_disputes
from devfarm.v1.checks_pb2 import AUTHOR_MODEL, AUTHOR_USER
from devfarm.v1.run_pb2 import Attempt
from devfarm.v1.verdict_pb2 import STATUS_FAILED, STATUS_PASSED, CheckResult


def result(observed, check_id="model-1", author=AUTHOR_MODEL, answered=True):
    """Of a check that expects 3."""
    return CheckResult(
        check_id=check_id,
        author=author,
        expected="3",
        observed=observed,
        status=STATUS_PASSED if observed == "3" else STATUS_FAILED,
        answered=answered,
        fails_on_base=True,
    )


def disputes(*results_of_attempts, code=("a", "b", "c", "d")):
    return find_disputes(
        [
            Attempt(
                number=number,
                artifact={"git_diff": f"+{code[number - 1]}\n".encode()},
                verdict={"results": results},
            )
            for number, results in enumerate(results_of_attempts, 1)
        ]
    )


def test_different_attempts_that_agree_dispute_a_models_check():
    (dispute,) = disputes([result("3.5")], [result("4")], [result("3.5")])

    assert (dispute.expected, dispute.observed, dispute.attempts) == ("3", "3.5", [1, 3])


@pytest.mark.parametrize(
    "results",
    [
        pytest.param([result("3.5", author=AUTHOR_USER)], id="the user wrote the check"),
        pytest.param([result("raises KeyError", answered=False)], id="they crash"),
        pytest.param([result("[]")], id="they return nothing"),
        pytest.param([result("1"), result("1", "model-2")], id="they return a constant"),
        pytest.param([result("3.5"), result("4", "spec-1", AUTHOR_USER)], id="more is wrong"),
    ],
)
def test_agreement_is_no_dispute_if(results):
    assert disputes(results, results) == []


def test_comments_and_spacing_do_not_make_attempts_different():
    assert disputes([result("3.5")], [result("3.5")], code=("a / b", "a/b  # again")) == []


def test_attempts_that_are_split_evenly_dispute_nothing():
    assert disputes(*[[result("3.5")], [result("4")]] * 2) == []
