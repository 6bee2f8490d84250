"""Real environments, and runtimes from conda-forge other than those of the machine."""

import shutil
import sys

import pytest

from devfarm.core.programs import ensure_program
from devfarm.v1.verdict_pb2 import CONCLUSION_PASSED
from tests.calculator import reply
from tests.farm import DIRECT
from tests.layer import LocalLayer
from tests.packages import make_venv

SPEC = """\
Make `sums.ts` export `double`.

## Acceptance

must-pass: sums.test.ts::double::doubles a number
"""
TESTS = """\
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { double } from "./sums.ts";

let two: number;
before(() => { two = 2; });
after(() => { two = 0; });
describe("double", () => {
  it("doubles a number", () => assert.equal(double(two), 4));
});
"""
DOUBLE = "export const double = (a: number): number => a * 2;\n"


def test_typescript_tests_run_with_no_configuration(private_devfarm, repo):
    repo.commit({"spec.md": SPEC, "sums.test.ts": TESTS, "package.json": '{"type": "module"}'})
    triple = DOUBLE.replace("2", "3")
    private_devfarm.model.script("coder", reply(triple, "sums.ts"), reply(DOUBLE, "sums.ts"))

    done = private_devfarm("run", "spec.md", *DIRECT, "--json")

    assert (done.json["outcome"], done.json["attempts"]) == ("passed", 2), done.stderr
    assert "wrong result" in private_devfarm.model.requests("coder")[1].text


@pytest.mark.parametrize("back_end", ["bubblewrap", "landlock"])
@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_checks_run_on_the_environments_own_python(repo, tmp_path, monkeypatch, version, back_end):
    monkeypatch.setenv("DEVFARM_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("DEVFARM_SANDBOX", back_end)
    venv = tmp_path / "venv"
    make_venv(venv, python=ensure_program(f"python{version}", f"python {version}.*"))
    repo.commit({"test_it.py": f"import it\n\ndef test():\n    assert it.VERSION == '{version}'\n"})
    code = "import sqlite3, ssl, sys\nVERSION = '%d.%d' % sys.version_info[:2]\n"

    verdict = LocalLayer(repo).verify(
        {"it.py": code}, ["test_it.py"], virtual_environment=str(venv)
    )

    assert verdict.conclusion == CONCLUSION_PASSED, verdict


def test_a_build_has_the_python_that_the_project_requires(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("DEVFARM_HOME", str(tmp_path / "home"))
    repo.commit(
        {"pyproject.toml": '[project]\nrequires-python = "==3.13.*"\ndependencies = ["six"]'}
    )

    [version] = LocalLayer(repo).outputs("python -m six && python -V", may_install=True)

    assert version.startswith("Python 3.13.")


def test_a_large_real_environment_lends_its_programs_and_not_its_project(
    repo, tmp_path, monkeypatch
):
    monkeypatch.setenv("DEVFARM_HOME", str(tmp_path / "home"))
    repo.commit({"pyproject.toml": '[project]\nname = "devfarm"', "app.py": ""})
    commands = (
        "ruff check",
        "python -m ruff check",
        "python -c 'import grpc'",
        "python -c 'import devfarm'",
    )

    outputs = LocalLayer(repo).outputs(*commands, virtual_environment=sys.prefix)

    assert outputs == ["All checks passed!", "All checks passed!", "", None]


def test_a_machine_without_node_gets_one_with_npm(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("DEVFARM_HOME", str(tmp_path / "home"))
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path))
    repo.commit({"package.json": '{"scripts": {"version": "node --version"}}'})

    [version] = LocalLayer(repo).outputs("npm run --silent version", languages=["javascript"])

    assert version.startswith("v24.")
