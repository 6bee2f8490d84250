import tomllib

import pytest

from tests.calculator import (
    PLAN,
    PROSE_SPEC,
    RIGHT,
    RUBRIC,
    SPEC,
    WRONG,
    checks,
    plan,
    reply,
    review,
    task,
)

SHOP = """\
# Shop

`prices.py` has `price(name)`: an apple costs 3. `basket.py` has `total(names)`.

## Acceptance

```pycon
>>> from basket import total
>>> total(["apple"] * 4)
12
```
"""
SHOP_PLAN = plan(
    task("basket.py", "def total(names)", context_files=["prices.py"]),
    task("prices.py", "def price(name)"),
)
PRICES = "def price(name):\n    return 3\n"
BASKET = "from prices import price\n\n\ndef total(names):\n    return sum(map(price, names))\n"


def test_tasks_build_on_each_other_and_arrive_as_a_commit_each(devfarm, repo):
    repo.commit({"shop.md": SHOP})
    devfarm.model.script("planner", SHOP_PLAN)
    devfarm.model.script("coder", reply(PRICES, "prices.py"), reply(BASKET, "basket.py"))

    run = devfarm("run", "shop.md", "--review", "off", "--json").json

    assert run["outcome"] == "passed"
    assert repo.git("log", "--format=%s", f"main..{run['branch']}").splitlines() == [
        "Shop: write basket.py",
        "Shop: write prices.py",
    ]
    assert PRICES in devfarm.model.requests("coder")[1].text


def test_failing_the_users_checks_spends_attempts_on_a_repair_of_all_targets(devfarm, repo):
    repo.commit({"shop.md": SHOP})
    devfarm.model.script("planner", SHOP_PLAN)
    devfarm.model.script(
        "coder",
        reply(PRICES.replace("3", "2"), "prices.py"),
        reply(BASKET, "basket.py"),
        reply(PRICES, "prices.py"),
    )

    run = devfarm("run", "shop.md", "--review", "off", "--json").json

    assert (run["outcome"], run["attempts"]) == ("passed", 3)
    assert "Write prices.py, basket.py" in devfarm.model.requests("coder")[2].text
    assert repo.git("show", f"{run['branch']}:prices.py") == PRICES


def test_a_task_may_be_done_already_need_no_change_or_be_withheld(devfarm, repo):
    repo.commit({"shop.md": SHOP, "setup.py": "pass\n"})
    paths = (".env", "setup.py", "prices.py", "basket.py")
    devfarm.model.script("planner", plan(*map(task, paths)))
    both = reply(PRICES, "prices.py") + reply(BASKET, "basket.py")
    devfarm.model.script("coder", *[reply("pass\n", "setup.py")] * 3, both)

    run = devfarm("run", "shop.md", "--review", "off", "--attempts", 1, "--json").json

    assert (run["outcome"], len(devfarm.model.requests("coder"))) == ("passed", 5)
    assert "the plan's task for .env is left out, since that file is withheld" in run["warnings"]
    subjects = repo.git("log", "--format=%s", f"main..{run['branch']}")
    assert subjects == "Shop: write basket.py, prices.py\n"


def test_a_repair_that_changes_nothing_gets_no_second_review(devfarm, repo):
    repo.commit({"shop.md": SHOP})
    devfarm.model.script("planner", SHOP_PLAN, RUBRIC)
    devfarm.model.script("coder", reply(PRICES, "prices.py"), reply(BASKET, "basket.py"))
    devfarm.model.script("reviewer", review(0.1), review(0.9))

    run = devfarm("run", "shop.md", "--attempts", 2, "--json").json

    assert (run["outcome"], len(devfarm.model.requests("reviewer"))) == ("failed", 1)


@pytest.mark.parametrize("command", ["run", "plan"])
def test_a_vague_spec_gets_questions_and_no_code(devfarm, repo, command):
    repo.commit({"vague.md": "Make it work.\n"})
    devfarm.model.script("planner", PLAN)
    devfarm.model.script("coder", reply(RIGHT))
    devfarm.model.script("reviewer")

    done = devfarm(command, "vague.md")

    assert done.status == 3
    assert "What should happen" in done.stdout
    assert devfarm.model.requests() == []
    assert (repo.branches(), list(repo.path.glob("*.toml"))) == ([], [])


def test_a_plan_file_can_be_edited_and_run_without_a_planner(devfarm, repo):
    repo.commit({"calc.md": PROSE_SPEC})
    devfarm.model.script("planner", PLAN, checks({"divide(7, 2)": "3", "add(1, 2)": "3"}), RUBRIC)

    assert devfarm("plan", "calc.md").status == 0

    text = (repo.path / "calc.plan.toml").read_text()
    assert [each["author"] for each in tomllib.loads(text)["checks"]] == ["model", "model"]
    assert "source = '''\n>>> " in text
    assert "may hold your edits" in devfarm("plan", "calc.md").stderr
    edited = text.replace("divide(7, 2)\n3\n", "divide(7, 2)\n3.5\n").replace(
        "Write it.", "Be brief."
    )
    repo.commit({"calc.plan.toml": "\ufeff" + edited.replace("\n", "\r\n")})
    devfarm.model.forget()
    devfarm.model.script("coder", reply(WRONG), reply(RIGHT))

    run = devfarm("run", "calc.plan.toml", "--review", "off", "--json").json

    assert (run["outcome"], run["attempts"]) == ("passed", 2)
    assert run["branch"].startswith("agent/calc-")
    told = devfarm.model.requests("coder")[0].text
    assert "Be brief." in told
    assert "divide(7, 2)" not in told
    audit = devfarm("audit", run["run_id"], "--json").json
    assert not any("calc.plan.toml" in each["tree_paths"] for each in audit["messages"])


def test_a_plan_file_keeps_the_users_checks(devfarm, repo):
    repo.commit({"calc.md": SPEC})
    devfarm.model.script("planner", PLAN, RUBRIC)
    devfarm.model.script("coder", reply(WRONG))

    written = devfarm("plan", "calc.md", "--output", "mine.toml", "--json").json["plan"]
    run = devfarm("run", written, "--review", "off", "--attempts", 1, "--json").json

    assert [(each["name"], each["author"]) for each in run["not_passed"]] == [
        ("divide(7, 2)", "user")
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("spec = ", "not valid TOML"),
        ("spec = 'Do it.'\n[[tasks]]\npath = '../a.py'", "not a path in the repository"),
        ("spec = 'Do it.'\n[[tasks]]\npath = 'tests/test_a.py'", "withheld"),
        ("spec = 'Do it.'\n[[tasks]]\npath = 'tests'", "is a folder"),
        ("spec = 'Do it.'\n[[tasks]]\npath = 'a.py'\ncontext_files = ['b.py']", "its spelling"),
        (
            "spec = 'Do it.'\n[[tasks]]\npath = 'a.py'\n"
            "[[checks]]\nform = 'pytest'\nsource = 'def check(): assert f()'",
            "there is no test",
        ),
        (
            "spec = 'Do it.'\n[[tasks]]\npath = 'a.py'\n[[checks]]\nsource = '>>> f('",
            "check 1 of the plan, line 1",
        ),
        (
            "spec = 'Do it.'\n[[tasks]]\npath = 'a.py'\ndescription = 'So twice(1234) works.'\n"
            '[[checks]]\nsource = ">>> twice(1234)\\n2468"',
            "GOODHART VIOLATION",
        ),
    ],
)
def test_a_bad_plan_file_is_refused_with_its_cause(devfarm, repo, text, cause):
    repo.commit({"a.plan.toml": text, "tests/test_a.py": ""})

    done = devfarm("run", "a.plan.toml")

    assert done.status == 2
    assert cause in done.stderr
