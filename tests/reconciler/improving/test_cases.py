import pytest

from devfarm.core.errors import InputError
from devfarm.core.harness import built_in_harness
from devfarm.reconciler.improving import cases
from devfarm.v1.checks_pb2 import FORM_EXAMPLES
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


def case(run_id, spec, held_out=False, title="", text=""):
    run = Run(
        run_id=run_id,
        order=Order(spec_path=spec, attempts=4, review=REVIEW_MODE_OFF, budget={"tokens": 5}),
        plan={"tasks": [{"allowance": 4}, {"allowance": 8}, {"allowance": 3, "repair": True}]},
        division={"title": title, "public_text": text},
        attempts=[{"number": 1}],
    )
    return cases.case_from_run(run, held_out=held_out)


def test_a_stored_run_becomes_one_attempt_at_each_planned_task():
    start = case("a1", "a.md").start

    assert [task.allowance for task in start.plan.tasks] == [1, 1]
    assert (start.order.attempts, list(start.attempts)) == (1, [])


def test_a_held_out_spec_is_withheld_from_the_training_cases():
    improvement = Improvement(cases=[case("a1", "a.md"), case("b2", "prose.md", held_out=True)])
    improvement.cases[1].start.order.base.repository = "/another/clone"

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


@pytest.mark.parametrize("sealed_in", [0, 1], ids=["its own case", "a held-out case"])
@pytest.mark.parametrize("text", ["is_leap( 1900 ) is False", "Centuries are not leap years."])
def test_a_label_that_quotes_what_is_sealed_is_refused(sealed_in, text):
    both = [case("a1", "x.md"), case("b2", "y.md", held_out=True)]
    start = both[sealed_in].start
    start.plan.checks.add(form=FORM_EXAMPLES, source=">>> is_leap(1900)\nFalse\n")
    start.division.sealed_criteria.append("Centuries are not leap years.")

    with pytest.raises(InputError, match=f"sealed in {start.order.spec_path}"):
        cases.apply_labels(both, [Label(case_name="x.md", text=text)])


def test_a_held_out_case_takes_no_label():
    with pytest.raises(InputError, match="0 training cases"):
        cases.apply_labels([case("b2", "y.md", held_out=True)], [Label(case_name="y.md")])


@pytest.mark.parametrize(
    ("spec", "title", "text", "is_held_out"),
    [
        ("task.md", "Dates", "Parse a date. Be strict.", True),
        ("copy.md", "Dates", "Parse\na date.\n", True),
        ("task.md", "Money", "Add up money.", False),
        ("other.md", "Dates", "Print a date.", False),
    ],
)
def test_another_version_of_a_held_out_spec_is_held_out_too(spec, title, text, is_held_out):
    held_out = case("b2", "task.md", held_out=True, title="Dates", text="Parse a date.")

    assert cases.is_among(case("a1", spec, title=title, text=text), [held_out]) == is_held_out


def protections():
    found = [
        case("a1", "x.md", text="X"),
        case("a2", "y.md", text="Y"),
        case("b3", "x.md", text="X"),
    ]
    return [Run(run_id=f"p{n}", improvement={"cases": [each]}) for n, each in enumerate(found)]


def test_a_case_that_was_protected_twice_is_let_go_at_once():
    assert [each.run_id for each in cases.protections_of(" A1", protections())] == ["p0", "p2"]


@pytest.mark.parametrize("start", ["", "a", "c"])
def test_only_one_protected_case_can_be_let_go(start):
    with pytest.raises(InputError, match="cases list"):
        cases.protections_of(start, protections())
