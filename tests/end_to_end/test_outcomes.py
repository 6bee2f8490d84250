from tests.calculator import (
    PLAN,
    PROSE_SPEC,
    RIGHT,
    RUBRIC,
    SPEC,
    WRONG,
    checks,
    reply,
    review,
)
from tests.farm import DIRECT
from tests.scripted_model import Status


def test_a_spec_becomes_a_branch_and_the_checkout_stays_as_it_was(private_devfarm, repo):
    devfarm = private_devfarm
    base = repo.commit({"calculator.md": SPEC, "notes.txt": "committed"})
    repo.write({"notes.txt": "staged"})
    repo.git("add", "notes.txt")
    before = repo.checkout()
    devfarm.model.script("planner", PLAN, RUBRIC)
    devfarm.model.script("coder", reply(RIGHT))
    devfarm.model.script("reviewer", review(0.9))

    done = devfarm("run", "calculator.md", "--json")

    run = done.json
    assert (done.status, run["outcome"], run["attempts"]) == (0, "passed", 1)
    assert (run["evidence"], run["score"], run["cost_usd"]) == ("sealed", 0.9, 0)
    assert repo.branches() == [run["branch"]]
    assert repo.git("show", f"{run['branch']}:calculator.py") == RIGHT
    assert repo.git("rev-parse", f"{run['branch']}^").strip() == base
    assert repo.checkout() == before
    assert "sealed Acceptance" in done.stderr
    assert "starts from HEAD, without your 1 uncommitted change" in done.stderr
    assert devfarm.processes() == []


def test_a_retry_gets_a_hint_and_other_sampling_and_can_pass(devfarm, repo):
    repo.commit({"calculator.md": SPEC})
    devfarm.model.script("coder", reply(WRONG), reply(RIGHT))

    run = devfarm("run", "calculator.md", *DIRECT, "--json").json

    assert (run["outcome"], run["attempts"]) == ("passed", 2)
    first, second = devfarm.model.requests("coder")
    assert "wrong result" in second.text
    assert "3.5" not in second.text
    for option in ("seed", "temperature"):
        assert first.body["options"][option] != second.body["options"][option]


def test_a_run_fails_with_no_branch_and_can_be_given_another_model(devfarm, repo):
    repo.commit({"calculator.md": SPEC})
    devfarm.model.script("coder", reply(WRONG))

    done = devfarm("run", "calculator.md", *DIRECT, "--attempts", 2, "--json")

    run = done.json
    assert (done.status, run["outcome"], run["attempts"], run["branch"]) == (1, "failed", 2, None)
    assert run["evidence"] is None
    assert repo.branches() == []

    devfarm.model.script("bigger", reply(RIGHT))
    repo.write({"calculator.md": f"{SPEC}\nBe brief.\n"})
    done = devfarm("resume", run["run_id"], "--model", "ollama:bigger", "--json")
    assert "calculator.md was edited since the run began" in done.stderr
    assert (done.status, done.json["attempts"]) == (0, 3)
    assert repo.branches() == [done.json["branch"]]


def test_code_that_no_check_proves_needs_review(devfarm, repo):
    repo.commit({"calculator.md": PROSE_SPEC})
    devfarm.model.script("coder", reply(RIGHT))
    devfarm.model.script("reviewer", review(1.0))

    done = devfarm("run", "calculator.md", "--plan", "direct", "--json")

    assert (done.status, done.json["outcome"], done.json["evidence"]) == (3, "needs_review", None)
    assert repo.branches() == [done.json["branch"]]
    assert done.json["branch"].endswith("-unverified")


def test_a_model_writes_checks_where_the_spec_has_none(devfarm, repo):
    repo.commit({"calculator.md": PROSE_SPEC})
    devfarm.model.script("planner", PLAN, checks({"divide(7, 2)": "3.5", "add(1, 2)": "3"}))
    devfarm.model.script("coder", reply(WRONG), reply(RIGHT))

    run = devfarm("run", "calculator.md", "--review", "off", "--json").json

    assert (run["outcome"], run["attempts"]) == ("passed", 2)
    assert [(each["author"], each["passed"]) for each in run["checks"]] == [("model", 2)]


def test_a_model_that_refuses_is_an_error_that_costs_no_attempt(devfarm, repo):
    repo.commit({"calculator.md": SPEC})
    devfarm.model.script("coder", Status(401, "not you"), reply(RIGHT))

    done = devfarm("run", "calculator.md", *DIRECT, "--json")

    assert (done.status, done.json["outcome"], done.json["attempts"]) == (4, "error", 0)
    resumed = devfarm("resume", done.json["run_id"], "--json").json
    assert (resumed["outcome"], resumed["attempts"]) == ("passed", 1)


def test_a_patch_that_changes_nothing_never_passes(devfarm, repo):
    repo.commit({"calculator.md": SPEC, "calculator.py": RIGHT})
    devfarm.model.script("coder", reply(RIGHT))

    done = devfarm("run", "calculator.md", *DIRECT, "--attempts", 1, "--json")

    assert (done.status, repo.branches()) == (1, [])
    assert "changes nothing" in done.json["reason"]


def test_the_reviewer_vetoes_at_the_gate_and_only_advises_otherwise(devfarm, repo):
    repo.commit({"calculator.md": SPEC})
    devfarm.model.script("coder", reply(RIGHT))
    devfarm.model.script("reviewer", review(0.6, "No docstrings.", "documentation"))
    command = ("run", "calculator.md", "--plan", "direct", "--attempts", 1, "--json")

    gated, advised = devfarm(*command).json, devfarm(*command, "--review", "advise").json

    assert (gated["outcome"], gated["score"]) == ("failed", 0.6)
    assert (advised["outcome"], advised["score"]) == ("passed", 0.6)


def test_the_reviewer_cannot_grant_a_pass(devfarm, repo):
    repo.commit({"calculator.md": SPEC})
    devfarm.model.script("coder", reply(WRONG))
    devfarm.model.script("reviewer", review(1.0))

    assert devfarm("run", "calculator.md", "--plan", "direct", "--attempts", 1).status == 1
    assert devfarm.model.requests("reviewer") == []
