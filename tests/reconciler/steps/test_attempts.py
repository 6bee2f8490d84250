import pytest

from devfarm.reconciler.rules.judgement import take_draft
from devfarm.v1.execution_pb2 import Draft
from devfarm.v1.run_pb2 import LAYER_VERIFICATION, OUTCOME_PASSED, Run
from tests.calculator import RIGHT, WRONG, reply


def test_each_attempt_names_its_model_and_verification_is_told_none(caller, cluster, repo):
    cluster.model.script("first-hand", reply(WRONG))
    cluster.model.script("second-hand", reply(RIGHT))
    run_id = caller.order(repo, attempts=1, execution_model="ollama:first-hand")
    caller.finished(run_id)

    caller.resume(run_id, execution_model="ollama:second-hand")

    run = caller.finished(run_id)
    assert run.outcome == OUTCOME_PASSED
    assert [each.model for each in run.attempts] == ["ollama:first-hand", "ollama:second-hand"]
    sent = [m.request for m in caller.sent_messages(run_id) if m.layer == LAYER_VERIFICATION]
    assert sent
    assert not any(b"-hand" in request for request in sent)


def test_an_attempt_that_gives_nothing_keeps_the_hints_about_its_start():
    attempts = [{"number": 1, "hints": ["HINT_CRASHED"]}, {"number": 2, "builds_on": 1}]
    run = Run(plan={"tasks": [{}]}, attempts=attempts)

    take_draft(run, run.attempts[1], Draft(problems=["no"], stage="STAGE_STOPPED"), "a")

    assert run.attempts[1].hints == run.attempts[0].hints


@pytest.mark.parametrize(
    ("problems", "author"),
    [((1, 0), "b"), ((1, 2, 2), "a"), ((2, 1, 2), "b"), ((1, 1, 1), "c"), ((1, None, None), "a")],
)
def test_of_models_that_share_an_attempt_it_names_the_one_whose_draft_is_kept(problems, author):
    run = Run(plan={"tasks": [{}]}, attempts=[{"number": 1}])
    (attempt,) = run.attempts

    for model, count in zip("abc", problems, strict=False):
        found = ["unusable"] if count is None else ["lint"] * count
        draft = Draft(
            artifact={"git_diff": model.encode()}, usable=count is not None, problems=found
        )
        take_draft(run, attempt, draft, model)

    assert (attempt.model, attempt.artifact.git_diff) == (author, author.encode())
