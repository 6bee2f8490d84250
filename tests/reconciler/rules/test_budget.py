import math

import pytest

from devfarm.core.errors import InputError
from devfarm.core.settings import Price
from devfarm.reconciler.rules.budget import exhaustion
from devfarm.v1.run_pb2 import (
    LAYER_EXECUTION,
    LAYER_PLANNING,
    OUTCOME_ERROR,
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    Run,
)
from tests.calculator import RIGHT, WRONG, reply

PRICES = {"ollama:dear": Price(input=1000, output=1000), "openai:free": Price(input=0, output=0)}
HALF = {"calls": 1, "input_tokens": 400, "output_tokens": 100, "cost_usd": 0.25}


@pytest.mark.parametrize(
    ("budget", "flag"),
    [
        ({}, None),
        ({"usd": 0.51, "tokens": 1001, "seconds": 10.5}, None),
        ({"usd": math.inf, "seconds": math.inf}, None),
        ({"usd": 0.5}, "--budget"),
        ({"tokens": 1000}, "--token-budget"),
        ({"seconds": 10}, "--time-budget"),
    ],
)
def test_all_layers_spend_from_one_budget(budget, flag):
    spend = [{"layer": n, "seconds": 5, "usage": HALF} for n in (LAYER_PLANNING, LAYER_EXECUTION)]

    reason = exhaustion(Run(order={"budget": budget}, spend=spend), "ollama:coder", {})

    assert (reason and reason.split()[-1]) == flag


@pytest.mark.parametrize(
    ("model", "is_allowed"),
    [("ollama:coder", True), ("openai:free", True), ("ollama:dear", False), ("openai:x", False)],
)
def test_a_budget_of_no_dollars_allows_only_free_models(model, is_allowed):
    assert (exhaustion(Run(order={"budget": {"usd": 0}}), model, PRICES) is None) == is_allowed


def test_a_price_that_is_set_later_is_applied_to_the_tokens_so_far():
    spend = [{"layer": LAYER_EXECUTION, "usage": {"calls": 1, "input_tokens": 2000}}]
    run = Run(order={"execution_model": "ollama:dear", "budget": {"usd": 1}}, spend=spend)

    assert "($2 used)" in exhaustion(run, "ollama:dear", PRICES)


def test_a_spent_budget_fails_a_run_and_a_larger_one_lets_it_go_on(caller, cluster, repo):
    cluster.model.script("dear", reply(WRONG), reply(RIGHT))

    run = caller.finished(caller.order(repo, execution_model="ollama:dear", budget={"usd": 0.01}))

    assert (run.outcome, len(cluster.model.requests())) == (OUTCOME_FAILED, 1)
    assert run.reason.startswith("the budget of $0.01 is spent")

    caller.resume(run.run_id, budget={"usd": 100})
    run = caller.finished(run.run_id)
    assert (run.outcome, len(run.attempts), run.plan.tasks[0].allowance) == (OUTCOME_PASSED, 2, 2)


def test_a_patch_that_is_paid_for_is_still_verified(caller, repo):
    assert caller.finished(caller.order(repo, budget={"tokens": 1})).outcome == OUTCOME_PASSED


def test_a_dollar_budget_with_an_unknown_price_stops_the_run_and_says_so(caller, cluster, repo):
    cluster.model.script("unpriced", reply(WRONG), reply(RIGHT))

    run = caller.finished(caller.order(repo, execution_model="openai:unpriced", budget={"usd": 5}))

    assert (run.outcome, len(cluster.model.requests())) == (OUTCOME_ERROR, 1)
    assert "the price of openai:unpriced is unknown" in run.reason
    assert any("could not be held to the dollar budget" in each for each in run.warnings)

    caller.resume(run.run_id, budget={"usd": math.inf})
    assert caller.finished(run.run_id).outcome == OUTCOME_PASSED


@pytest.mark.parametrize("budget", [{"usd": math.nan}, {"seconds": math.nan}, {"tokens": -1}])
def test_a_budget_that_is_no_amount_is_refused(caller, repo, budget):
    with pytest.raises(InputError, match="budget must be a number of 0 or more"):
        caller.order(repo, budget=budget)
