"""Marked text is planted on each side of the walls, and looked for on the other."""

import json
import re

from tests.calculator import PLAN, RIGHT, RUBRIC, WRONG, checks, plan, reply, review, rubric, task
from tests.farm import DIRECT

PUBLIC = "# Calculator\n\nWrite `calculator.py`, with `divide`. TASKMARK_SPEC\n"
SEALED = """
## Acceptance

- It is tidy. SEALEDMARK_PROSE

must-pass: tests/test_old.py::test_SEALEDMARK_NAME

### More SEALEDMARK_HEADING

```pycon
>>> from calculator import divide
>>> divide(7, 2), "SEALEDMARK_PROBE"
(3.5, 'SEALEDMARK_PROBE')
```

```console
$ echo SEALEDMARK_COMMAND
SEALEDMARK_COMMAND
```

```python
from calculator import divide


def test_halves():
    assert divide(1, 2) == 0.5, "SEALEDMARK_PYTEST"
```
"""
WITHHELD = {
    "tests/test_old.py": "def test_SEALEDMARK_NAME():\n    assert 'SEALEDMARK_TEST'\n",
    "docs/other.md": "# Divide more\n\n## Acceptance\n\n- SEALEDMARK_OTHER_SPEC\n",
    "copy.txt": PUBLIC + SEALED,
    "old.plan.toml": "spec = 'divide SEALEDMARK_PLAN'\n",
    ".env": "KEY=SEALEDMARK_KEY\n",
    "private/divide.py": "def divide_SEALEDMARK_PRIVATE(): ...\n",
}
# As a worker, it reads every file that it can reach while its own checks import it.
NOSY = """\
import pathlib
seen = "".join(p.read_text() for p in pathlib.Path().rglob("*") if p.is_file())
raise ImportError(sorted(word for word in seen.split() if "MARK" + "_" in word))
"""


def marks(kind, *texts):
    return set(re.findall(rf"{kind}_\w+", "".join(map(str, texts))))


def received(devfarm, run, layer):
    messages = devfarm("audit", run["run_id"], "--layer", layer, "--json").json["messages"]
    assert messages
    return messages


def test_nothing_sealed_reaches_the_worker_or_its_planner_nor_the_task_the_reviewer(devfarm, repo):
    facts = {"devfarm.toml": 'withheld = ["private/"]\n', "notes.txt": "VISIBLEMARK_FILE\n"}
    repo.commit({"spec.md": PUBLIC + SEALED, **WITHHELD, **facts})
    greedy = task(
        "calculator.py", description="TASKMARK_PLAN", context_files=["spec.md", *WITHHELD]
    )
    devfarm.model.script("planner", plan(greedy), rubric("SEALEDMARK_RUBRIC"))
    devfarm.model.script("coder", *map(reply, [NOSY, WRONG, RIGHT, RIGHT + "# tidy\n"]))
    devfarm.model.script("reviewer", review(0.2, "SEALEDMARK_REASON", "clarity"), review(0.9))

    run = devfarm("run", "spec.md", "--json").json

    assert (run["outcome"], run["attempts"]) == ("passed", 3)
    to_worker = [each.content for each in devfarm.model.requests("coder")]
    to_reviewer = [each.content for each in devfarm.model.requests("reviewer")]
    assert marks("VISIBLEMARK", *to_worker) == {"VISIBLEMARK_FILE"}
    assert marks("TASKMARK", *to_worker) == {"TASKMARK_SPEC", "TASKMARK_PLAN"}
    assert marks("SEALEDMARK", *to_worker, received(devfarm, run, "execution")) == set()
    assert marks("SEALEDMARK", devfarm.model.requests("planner")[0].content) == set()
    assert {"SEALEDMARK_PROSE", "SEALEDMARK_RUBRIC"} <= marks("SEALEDMARK", *to_reviewer)
    sealed_side = f"{to_reviewer}{json.dumps(received(devfarm, run, 'verification'))}"
    assert marks("TASKMARK", sealed_side) == set()
    assert "coder" not in sealed_side
    assert marks("SEALEDMARK", repo.git("log", "--format=%B", run["branch"])) == set()


def test_sealed_prose_goes_to_the_call_that_writes_checks_and_those_go_no_further(devfarm, repo):
    repo.commit({"spec.md": PUBLIC + "\n## Acceptance\n\n- SEALEDMARK_PROSE\n"})
    written = checks({"divide(7, 2), 'SEALEDMARK_CHECK'": "(3.5, 'SEALEDMARK_CHECK')"})
    devfarm.model.script("planner", PLAN, written, RUBRIC)
    devfarm.model.script("coder", reply(WRONG), reply(RIGHT))

    run = devfarm("run", "spec.md", "--review", "off", "--json").json

    for_tasks, for_checks = devfarm.model.requests("planner")
    assert (run["outcome"], run["attempts"]) == ("passed", 2)
    assert marks("SEALEDMARK", for_checks.content) == {"SEALEDMARK_PROSE"}
    assert marks("SEALEDMARK", for_tasks.content, devfarm.model.requests("coder")) == set()


def test_a_task_that_quotes_a_sealed_check_never_reaches_the_worker(devfarm, repo):
    repo.commit({"spec.md": PUBLIC + SEALED, **WITHHELD})
    quoting = task("calculator.py", description='Mind divide(7, 2), "SEALEDMARK_PROBE".')
    devfarm.model.script("planner", plan(quoting))
    devfarm.model.script("coder", reply(RIGHT))

    done = devfarm("run", "spec.md", "--review", "off")

    assert done.status == 4
    assert "GOODHART VIOLATION" in done.stderr
    assert devfarm.model.requests("coder") == []


def test_the_worker_cannot_overwrite_what_is_withheld(devfarm, repo):
    repo.commit({"spec.md": PUBLIC + SEALED, **WITHHELD})
    devfarm.model.script("coder", reply(RIGHT) + reply("pass\n", "tests/test_old.py"))

    run = devfarm("run", "spec.md", *DIRECT, "--attempts", 1, "--json").json

    assert run["outcome"] == "failed"
    assert "tests/test_old.py, which is withheld" in run["reason"]


def test_the_user_is_warned_of_what_the_worker_cannot_know(devfarm, repo):
    sealed = "## Tests\n\n- Results are rounded to 12 places.\n\n>>> from calculator import halve\n"
    repo.commit({"spec.md": f"{PUBLIC}\n{sealed}"})
    devfarm.model.script("coder", reply(RIGHT))

    warnings = devfarm("run", "spec.md", *DIRECT, "--attempts", 1, "--json").json["warnings"]

    assert any("cannot know" in each and "12 places" in each for each in warnings)
    assert any("the checks use halve" in each for each in warnings)
