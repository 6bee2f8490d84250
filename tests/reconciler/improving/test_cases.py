import pytest

from devfarm.core.errors import InputError
from devfarm.core.harness import built_in_harness
from devfarm.reconciler.improving import cases
from devfarm.v1.improvements_pb2 import Label
from devfarm.v1.run_pb2 import (
    OUTCOME_ERROR,
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    REVIEW_MODE_OFF,
    Improvement,
    Order,
    Run,
)
from devfarm.v1.runs_pb2 import RunSummary


def case(run_id, spec, held_out=False):
    run = Run(
        run_id=run_id,
        order=Order(spec_path=spec, attempts=4, review=REVIEW_MODE_OFF, budget={"tokens": 5}),
        plan={"tasks": [{"allowance": 4}, {"allowance": 8}, {"allowance": 3, "repair": True}]},
        attempts=[{"number": 1}],
    )
    return cases.case_from_run(run, held_out=held_out)


def test_a_stored_run_becomes_one_attempt_at_each_planned_task():
    start = case("a1", "a.md").start

    assert [task.allowance for task in start.plan.tasks] == [1, 1]
    assert (start.order.attempts, list(start.attempts)) == (1, [])


def test_a_held_out_spec_is_withheld_from_the_training_cases():
    improvement = Improvement(cases=[case("a1", "a.md"), case("b2", "prose.md", held_out=True)])

    run = cases.improvement_run(improvement, Order(execution_model="ollama:m"), built_in_harness())

    start = run.improvement.cases[0].start
    assert start.division.withheld_paths == [b"prose.md"]
    assert (start.order.execution_model, start.order.HasField("budget")) == ("ollama:m", False)


def test_a_failure_is_a_case_until_a_later_run_of_its_spec_passes():
    def run(run_id, spec, outcome, version=1):
        return RunSummary(
            run_id=run_id, spec_path=spec, outcome=outcome, attempts=1, harness_version=version
        )

    newest_first = [
        run("unscored", "a.md", OUTCOME_ERROR),
        run("a patch", "c.md", OUTCOME_FAILED, version=0),
        run("newer", "a.md", OUTCOME_FAILED),
        run("mended", "b.md", OUTCOME_PASSED),
        run("older", "a.md", OUTCOME_FAILED),
        run("before mending", "b.md", OUTCOME_FAILED),
    ]

    assert cases.standing_failures(newest_first) == ["newer"]


@pytest.mark.parametrize("name", ["specs/dates.md", "dates.md", "dates", "a1"])
def test_a_label_finds_its_case(name):
    training = [case("a1f", "specs/dates.md"), case("a2f", "specs/money.md")]

    cases.apply_labels(training, [Label(case_name=name, text="Leap\nyears")])

    assert [each.label for each in training] == ["Leap years", ""]


@pytest.mark.parametrize("name", ["a", "time.md", ""])
def test_a_label_for_no_case_or_several_is_refused(name):
    with pytest.raises(InputError, match="label one"):
        cases.apply_labels([case("a1", "x.md"), case("a2", "y.md")], [Label(case_name=name)])
