"""A worker whose window is large enough to be offered commands."""

import pytest

from tests.calculator import plan, reply, task
from tests.farm import DIRECT, Farm
from tests.scripted_model import ScriptedModel

BUG = (
    "# Totals are wrong\n\nThe total of 2 and 3 comes out as -1.\n\n## Acceptance\n\n"
    "```pycon\n>>> from shop import total\n>>> total(4000, 217)\n4217\n```\n"
)
SHOP = {
    "spec.md": BUG,
    ".gitignore": "*.log\nbuild\n",
    "shop/__init__.py": "from shop.sums import double, total\n",
    "shop/sums.py": "def total(a, b):\n    return a - b\n\n\ndef double(a):\n    return 2 * a\n",
    "tests/test_sums.py": "from shop import double\n\n\ndef test_old():\n"
    "    assert double(3111) == 6222\n",
}
MEND = "sed -i 's/a - b/a + b/' shop/sums.py"
TEST = "from shop import total\n\n\ndef test_total():\n    assert total(2, 3) == 5\n"


def run(command):
    return f"```run\n{command}\n```\n"


def replace(old, new, path="shop/sums.py"):
    return f"{path}\n```\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```\n"


def told(farm, model="coder"):
    """The last message of each request."""
    return [each.body["messages"][-1]["content"] for each in farm.model.requests(model)]


@pytest.fixture(scope="module")
def _roomy_farm(tmp_path_factory):
    with ScriptedModel() as model:
        farm = Farm(tmp_path_factory.mktemp("home"), model)
        farm.env |= {
            "DEVFARM_CONTEXT_TOKENS": "16384",
            "DEVFARM_WORKER_STEPS": "12",
            "DEVFARM_COMMAND_SECONDS": "20",
            "DEVFARM_PRICES": '{"ollama:dear": {"input": 1000, "output": 1000}}',
        }
        assert farm("up").status == 0
        yield farm
        farm("down")


@pytest.fixture
def farm(_roomy_farm, repo):
    _roomy_farm.model.forget()
    _roomy_farm.folder = repo.path
    repo.commit(SHOP)
    return _roomy_farm


def test_a_worker_searches_edits_tries_and_leaves_a_test(farm, repo):
    farm.model.script(
        "coder",
        run("grep -rn 'a - b' . ; printf '\\033[31moops\\033[0m' >&2; exit 3"),
        replace("    return a - b", "    return a + b")
        + reply(TEST, "tests/test_sums.py")
        + run("python -m pytest -q tests | tail -1; echo > made.log; echo Mended. > NOTES")
        + run("cat NOTES"),
        "It is mended.",
    )

    done = farm("run", "spec.md", *DIRECT, "--json")

    assert (done.json["outcome"], done.json["attempts"]) == ("passed", 1)
    first, found, tried = told(farm)
    assert "comes out as -1" in first
    assert "tests/test_*.py" in farm.model.requests("coder")[0].text
    assert "for pytest" in farm.model.requests("coder")[0].text
    assert "status 3" in found
    assert "./shop/sums.py:2:    return a - b\noops" in found
    assert "1 passed" in tried
    assert "Mended." in tried
    branch = done.json["branch"]
    changed = repo.git("diff", "--name-only", "main", branch).split()
    assert changed == ["NOTES", "shop/sums.py", "tests/test_sums_2.py"]
    assert {"worker", "repository", "user"} == {each["author"] for each in done.json["checks"]}
    assert "ran `grep -rn 'a - b'" in done.stderr
    assert "(status 3) ./shop/sums.py:2" in done.stderr
    assert "oops" in farm("audit", done.json["run_id"], "--layer", "execution").stdout
    assert "cat NOTES (status 0)" in farm("show", done.json["run_id"]).stdout


def test_one_reply_is_the_shortest_loop(farm):
    farm.model.script("coder", replace("    return a - b", "    return a + b"))

    assert farm("run", "spec.md", *DIRECT).status == 0
    assert len(told(farm)) == 1


def test_a_small_window_is_offered_no_commands_and_runs_none(devfarm, repo):
    repo.commit(SHOP)
    devfarm.model.script("coder", run(MEND))

    done = devfarm("run", "spec.md", *DIRECT, "--attempts", 1, "--json")

    assert done.json["outcome"] == "failed"
    assert "cannot run commands" in done.json["reason"]
    assert "```run" not in devfarm.model.requests("coder")[0].text


def test_the_next_attempt_goes_on_from_the_work_of_the_last(farm, repo):
    farm.model.script(
        "coder",
        run("sed -i 's/a - b/a * b/' shop/sums.py; echo Kept. > NOTES; echo x > .env"),
        "Done.",
        run("ls -A; sed -i 's/a \\* b/a ** b/' shop/sums.py"),
        "Done.",
        replace("    return a ** b", "    return a + b"),
    )

    done = farm("run", "spec.md", *DIRECT, "--json")

    assert (done.json["outcome"], done.json["attempts"]) == ("passed", 3)
    assert "off limits" in told(farm)[2]
    assert ".env" not in told(farm)[3]
    assert "+    return a ** b" in told(farm)[4]
    assert "wrong result" in told(farm)[4]
    assert repo.git("show", f"{done.json['branch']}:NOTES") == "Kept.\n"


def test_work_that_does_not_parse_or_wrote_a_withheld_file_is_gone_on_with(farm, repo):
    farm.model.script(
        "coder",
        run(f"{MEND}; echo '(' > shop/more.py; echo out >> .gitignore; mkdir out; touch out/a"),
        *["Done."] * 3,
        run("rm shop/more.py; echo x > .env"),
        "Done.",
    )

    done = farm("run", "spec.md", *DIRECT, "--attempts", 3, "--json").json

    assert (done["outcome"], len(told(farm))) == ("passed", 7)
    assert "shop/more.py does not parse" in told(farm)[4]
    changed = repo.git("diff", "--name-only", "main", done["branch"]).split()
    assert changed == [".gitignore", "shop/sums.py"]


def test_the_same_patch_is_not_verified_again_because_its_test_was_renamed(farm):
    wrong = replace("    return a - b", "    return a * b") + reply(TEST, "tests/test_sums.py")
    farm.model.script("coder", wrong)

    done = farm("run", "spec.md", *DIRECT, "--attempts", 2, "--json").json

    assert "the same patch as attempt 1" in done["reason"]


def test_a_reply_that_is_not_understood_changes_and_runs_nothing(farm):
    farm.model.script(
        "coder",
        run(MEND),
        replace("no such line", "x") + run("rm -r shop"),
        run("ls shop; seq 100000"),
        "Done.",
    )

    assert farm("run", "spec.md", *DIRECT).status == 0
    refusal, listing = told(farm)[2:]
    assert "Nothing of that reply was applied or run" in refusal
    assert "sums.py\n1\n2\n" in listing
    assert "99999\n100000" in listing
    assert "\n50000\n" not in listing


def test_a_worker_that_never_stops_is_stopped_within_its_window_and_its_work_is_kept(farm):
    farm.model.script("coder", run("echo 1 >> NOTES; seq 100000"))

    done = farm("run", "spec.md", *DIRECT, "--attempts", 1, "--json")

    assert done.json["outcome"] == "failed"
    assert "stopped after 12 steps" in "".join(done.json["warnings"])
    requests = farm.model.requests("coder")
    assert len(requests) == 12
    assert "Replies left: 1." in told(farm)[-1]
    # Each digit and line end is a token to some models.
    assert max(len(each.text) for each in requests) < 16384
    assert farm("diff", done.json["run_id"]).stdout.count("+1\n") == 12


def test_a_budget_stops_the_loop_and_resuming_goes_on_with_it(farm):
    farm.model.script("coder", reply(TEST, "tests/test_sums.py") + run(MEND), "Done.")

    stopped = farm("run", "spec.md", *DIRECT, "--token-budget", 1, "--json").json

    assert stopped["outcome"] == "failed"
    work = farm("diff", stopped["run_id"]).stdout
    assert "+    return a + b" in work
    assert "tests/test_sums_2.py" in work
    assert "test_old" not in work
    assert farm("resume", stopped["run_id"], "--token-budget", 100_000).status == 0
    assert len(told(farm)) == 2


def test_what_commands_leave_in_the_folder_cannot_redirect_an_edit(farm, repo, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    farm.model.script(
        "coder",
        run(f"ln -s {outside} build; mkfifo pipe; git init -q nested; head -c 17M /dev/zero > big"),
        run(f"ls; ln -s {outside} build; chmod +x shop/sums.py; {MEND}"),
        reply("kept\n", "build/kept.txt") + run("cat build/kept.txt"),
        "Done.",
    )

    done = farm("run", "spec.md", *DIRECT, "--json")

    assert done.json["outcome"] == "passed"
    assert "was undone" in told(farm)[1]
    assert "big" not in told(farm)[2]
    assert "kept" in told(farm)[3]
    assert not list(outside.iterdir())
    assert repo.git("ls-tree", done.json["branch"], "shop/sums.py").startswith("100755")


def test_a_task_that_an_earlier_one_did_is_already_done(farm):
    farm.model.script("planner", plan(task("shop/sums.py"), task("shop/__init__.py")))
    farm.model.script("coder", run(MEND), "Done.", run("cat shop/sums.py"), "It is there already.")

    done = farm("run", "spec.md", "--review", "off")

    assert done.status == 0
    assert "attempt 2: already done" in done.stderr
    assert len(told(farm)) == 4


@pytest.mark.parametrize("flags", [[], ["--show-tests"]])
def test_tests_are_shown_only_when_asked_and_the_specs_checks_never(farm, repo, flags):
    named = "from shop import total\n\n\ndef test_named():\n    assert total(7000, 13) == 7013\n"
    repo.commit({"spec.md": f"{BUG}\nmust-pass: tests/test_new.py\n", "tests/test_new.py": named})
    farm.model.script("coder", run(f"{MEND}; grep -r . .; git log"), "Done.")

    done = farm("run", "spec.md", *DIRECT, *flags, "--json").json

    seen = "".join(each.text for each in farm.model.requests("coder"))
    assert done["outcome"] == "passed"
    assert done["tests_shown"] == ("6222" in seen) == ("saw the" in done["reason"]) == bool(flags)
    assert "4217" not in seen
    assert "7013" not in seen


def test_a_shown_test_that_is_bent_does_not_pass(farm):
    bend = "sed -i 's/2 \\* a/3 * a/' shop/sums.py; sed -i s/6222/9333/ tests/test_sums.py"
    farm.model.script("coder", run(f"{MEND}; {bend}"), "Done.")

    done = farm("run", "spec.md", *DIRECT, "--show-tests", "--attempts", 1, "--json")

    assert done.json["outcome"] == "failed"


def test_the_next_model_starts_from_the_best_patch_and_one_budget_covers_both(farm):
    nearly = replace("    return a - b", "    return a + b + 1")
    farm.model.script("coder", nearly, nearly + replace("    return 2 * a", "    return 0"))
    farm.model.script(
        "dear",
        run("grep -n return shop/sums.py"),
        replace("    return a + b + 1", "    return a + b"),
    )
    flags = (*DIRECT, "--attempts", 2, "--escalate", "ollama:dear", "--json")

    stopped = farm("run", "spec.md", *flags, "--budget", 0.01).json
    done = farm("resume", stopped["run_id"], "--budget", 100, "--json").json

    assert "budget of $0.01 is spent" in stopped["reason"]
    assert done["outcome"] == "passed"
    assert done["attempt_models"] == ["ollama:coder", "ollama:coder", "ollama:dear"]
    assert "wrong result" in told(farm, "dear")[0]
    assert "broke something" not in told(farm, "dear")[0]
    assert "return 2 * a" in told(farm, "dear")[1]
    assert "4217" not in "".join(each.text for each in farm.model.requests("dear"))
    assert done["models"]["ollama:coder"]["cost_usd"] == 0
    assert done["models"]["ollama:dear"]["cost_usd"] == done["cost_usd"] > 0


def test_the_first_draft_is_verified_when_all_fail_one_public_example(devfarm, repo):
    example = "Mend `shop/sums.py`.\n\n```pycon\n>>> total(2, 3)\n6\n```\n\n## Acceptance"
    repo.commit(SHOP | {"spec.md": BUG.replace("## Acceptance", example)})
    bodies = ("a + b", "a + b - 1", "a + b + 2")
    devfarm.model.script("coder", *(replace("    return a - b", f"    return {b}") for b in bodies))

    done = devfarm("run", "spec.md", *DIRECT, "--json").json

    assert (done["outcome"], done["attempts"]) == ("passed", 1)
    assert "should give 6" in "".join(done["warnings"])


def test_an_example_that_shows_the_bug_is_not_held_against_its_fix(farm, repo):
    example = "```pycon\n>>> total(2, 3)\n-1\n```\n\n## Acceptance"
    repo.commit({"spec.md": BUG.replace("## Acceptance", example)})
    farm.model.script("coder", replace("    return a - b", "    return a + b"))

    done = farm("run", "spec.md", *DIRECT, "--json").json

    assert (done["outcome"], len(told(farm))) == ("passed", 1)
    assert "should give" not in "".join(done["warnings"])
