"""What a run learns from the project's tools before it calls a model, and what it shows."""

from tests.calculator import reply
from tests.farm import DIRECT
from tests.packages import make_venv, wheel

SPEC = "Add `mul` to `calc.py`.\n\n## Acceptance\n\n>>> from calc import mul\n>>> mul(3, 4)\n12\n"
ADD = "def add(a, b):\n    return a + b\n"
MUL = "def mul(a, b):\n    return a * b\n"
TEST = "from calc import add\ndef test_add():\n    assert add(700, 77) == 777\n"


def test_a_file_that_only_the_tool_knows_for_a_test_is_withheld(devfarm, repo):
    settings = "[pytest]\npython_files = check_*.py\n"
    repo.commit({"spec.md": SPEC, "calc.py": ADD, "check_calc.py": TEST, "pytest.ini": settings})
    devfarm.model.script("coder", reply(ADD + MUL, "calc.py"))

    done = devfarm("run", "spec.md", *DIRECT, "--json")

    assert done.json["outcome"] == "passed"
    assert "found pytest (1 file)" in done.stderr
    for layer in ("planning", "execution"):
        sent = devfarm("audit", done.json["run_id"], "--layer", layer).stdout
        assert "pytest.ini" in sent
        assert "check_calc.py" not in sent


def test_a_project_that_cannot_be_imported_stops_the_run_before_any_model(devfarm, repo):
    repo.commit({"spec.md": SPEC, "calc.py": "import absent_package\n" + ADD})
    devfarm.model.script("coder", reply(ADD + MUL, "calc.py"))

    stopped = devfarm("run", "spec.md", *DIRECT, "--json")

    assert stopped.status == 4
    assert stopped.json["reason"].startswith("`import calc` fails: absent_package is missing")
    assert devfarm.model.requests("coder") == []
    assert devfarm("resume", stopped.json["run_id"], "--json").json["attempts"] > 0


def test_pytest_itself_as_the_project_stops_the_run_before_any_model(devfarm, repo, tmp_path):
    manifest = '[project]\nname = "pytest"\nversion = "8.0"\n'
    files = {"pyproject.toml": manifest, "calc.py": ADD, "test_calc.py": TEST}
    repo.commit({"spec.md": f"In pytest:\n{SPEC}"} | files)
    installed = (wheel(tmp_path, n, {f"{n}.py": ""}, version="8.0") for n in ("pytest", "pluggy"))
    make_venv(repo.path / ".venv", *installed)
    devfarm.model.script("coder", reply(ADD + MUL, "calc.py"))

    stopped = devfarm("run", "spec.md", *DIRECT, "--json")

    assert stopped.status == 4
    assert "its own judge" in stopped.json["reason"]
    assert devfarm.model.requests("coder") == []


def test_tests_that_were_written_first_stop_nothing(devfarm, repo):
    spec = "Write `add` in `calc.py`.\n\n## Acceptance\n\nmust-pass: test_calc.py\n"
    repo.commit({"spec.md": spec, "test_calc.py": TEST})
    devfarm.model.script("coder", reply(ADD, "calc.py"))

    run = devfarm("run", "spec.md", *DIRECT, "--json").json

    assert (run["outcome"], run["warnings"]) == ("passed", [])


def test_a_long_suite_shows_its_progress_and_can_be_cut_to_the_near_tests(devfarm, repo):
    slow = "import time\ndef test_slow():\n    time.sleep(5)\n"
    files = {"test_calc.py": TEST + slow, "test_far.py": slow.replace("5", "600")}
    repo.commit({"spec.md": SPEC, "calc.py": ADD, "devfarm.toml": 'test_scope = "near"'} | files)
    devfarm.model.script("coder", reply(ADD + MUL, "calc.py"))

    done = devfarm("run", "spec.md", *DIRECT, "--json")

    assert ": 1 of 2 near tests" in done.stderr
    assert done.json["outcome"] == "passed"
    assert done.json["reason"].endswith("only the tests near the change ran (1 of 2 files)")
