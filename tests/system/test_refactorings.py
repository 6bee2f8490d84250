"""`preserves: behaviour`, through the commands."""

import pytest

from tests.calculator import RIGHT, RUBRIC, plan, reply, task

SPEC = "# Tidy\n\nTidy `calculator.py`.\n\n## Acceptance\n\npreserves: behaviour\n"
TEST = "from calculator import add\n\ndef test_add():\n    assert add(1, 2) == 3\n"
TIDIED = RIGHT.replace("a + b", "b + a")
QUIETLY = ("--review", "off", "--json")


@pytest.fixture(autouse=True)
def project(repo):
    repo.commit({"tidy.md": SPEC, "calculator.py": RIGHT, "test_calculator.py": TEST})


def test_a_plan_asks_for_no_checks_and_its_file_is_still_a_refactoring(devfarm):
    tasks = task("calculator.py"), task("calculator.py", description="Tidy the rest.")
    devfarm.model.script("planner", plan(*tasks), RUBRIC)
    devfarm.model.script("coder", reply(TIDIED), reply(TIDIED))

    written = devfarm("plan", "tidy.md", "--json").json["plan"]
    run = devfarm("run", written, *QUIETLY).json

    assert (run["outcome"], run["evidence"]) == ("passed", "in_process"), run["reason"]
    assert len(devfarm.model.requests("planner")) == 2
    assert not any("preserves" in each.text for each in devfarm.model.requests())


def test_a_run_that_changes_an_untested_line_needs_review(devfarm):
    devfarm.model.script("coder", reply(TIDIED.replace("a * b", "a ** b")))

    done = devfarm("run", "tidy.md", "--plan", "direct", "--review", "off")

    assert done.status == 3
    assert "no existing test reaches calculator.py:10" in done.stdout
    assert "calculator.py:10 of the base" in done.stdout


def test_a_change_to_settings_that_stay_outside_needs_review(devfarm, repo, tmp_path):
    repo.write({"calculator.py": TIDIED, "live.env": "RATE=2\n"})
    repo.git("add", "--intent-to-add", "live.env")
    (patch := tmp_path / "change.patch").write_text(repo.git("diff"))

    run = devfarm("verify", "tidy.md", "--patch", patch, *QUIETLY).json

    assert (run["outcome"], run["unmeasured"]) == ("needs_review", ["live.env"])
    assert run["unreached"] == run["unreached_on_base"] == {}
