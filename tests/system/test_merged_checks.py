"""The checks that `merge --with-checks` adds run, pass and can fail under the project's command."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from devfarm.core.spec import read_spec
from devfarm.gateway.repository import Repository
from devfarm.gateway.repository.ordinary_tests import files_of_tests
from devfarm.gateway.repository.ordinary_tests.places import Project
from devfarm.v1.checks_pb2 import AUTHOR_REPOSITORY
from devfarm.v1.run_pb2 import Run
from devfarm.v1.verdict_pb2 import Verdict
from tests.farm import DEVFARM
from tests.system.tools import TOOLS, installed

PYTHON_CODE = """\
import sys
third = lambda n: [n / 3]
show = lambda: print("shown")
if __name__ == "__main__":
    print(third(int(sys.argv[1])))
"""
PYTHON_CHECKS = """\
```pycon
>>> from MODULE import third, show
>>> third(1)
[0.3333333333]
>>> show()
shown
>>> third(None)
TypeError: any
```

```console
$ cd HOME && python -m MODULE 3
[1.0]
```

```python
from __future__ import annotations
from MODULE import third

def test_zero():
    assert third(6) == [2]
```
"""
NODE_CODE = 'const third = (n) => [n / 3];\nconst show = () => console.log("shown");\n'
COMMON_JS = NODE_CODE + "module.exports = { third, show };\n"
ES_MODULE = NODE_CODE + "export { third, show };\n"
NODE_CHECKS = """\
```js
> import { third } from "./PATH"
> third(1)
[ 0.3333333333 ]
> (await import("./PATH")).show()
shown
> third(1n)
Uncaught TypeError
> require("node:path").basename("a/b")
'b'
```

```console
$ grep -c 'n / 3' PATH
1
```
"""


def known(name):
    tool = TOOLS[name]
    files = tool.others | tool.source_with() | tool.tests_with(adds=("add(3, 2)", 5))
    return {path: text.replace(" --bail", "") for path, text in files.items()}, tool.tests


def package(script, tests="", **more):
    files = {"package.json": json.dumps({"scripts": {"test": script}, **more})}
    return files | ({tests: 'it("holds", () => {});\n'} if tests else {}), tests


UNITTEST = "import unittest\n\nclass T(unittest.TestCase):\n    def test(self):\n        pass\n"
JEST_WITH_MODULES = "NODE_OPTIONS=--experimental-vm-modules jest"
# The project's files and the test file that ran, its command, and the new code's path and text.
PROJECTS = {
    "pytest, src": (known("pytest"), "pytest -o addopts= -o pythonpath=src", "src/thirds.py"),
    "pytest, no tests": (({"tests/data": ""}, ""), "pytest", "thirds.py"),
    "unittest": (known("unittest"), "python -m unittest", "thirds.py"),
    "unittest, src": (
        ({"tests/test_a.py": UNITTEST}, "tests/test_a.py"),
        "python -m unittest discover -s tests",
        "src/thirds.py",
    ),
    "Django": (known("Django"), "cd site && python manage.py test shop", "site/shop/thirds.py"),
    "node --test": (known("node --test"), "npm test", "thirds.js", COMMON_JS),
    "node --test, ESM": (package("node --test", type="module"), "npm test", "thirds.js", ES_MODULE),
    "Jest": (known("Jest"), "npm test", "thirds.js", COMMON_JS),
    "Jest, ESM": (
        package(JEST_WITH_MODULES, "__tests__/a.js", type="module"),
        "npm test",
        "thirds.js",
        ES_MODULE,
    ),
    "Vitest": (known("Vitest"), "cd web && vitest run", "web/src/thirds.ts", ES_MODULE),
    "Mocha": (known("Mocha"), "npm test", "thirds.mjs", ES_MODULE),
    "Mocha, ESM, no tests": (package("mocha", type="module"), "npm test", "thirds.js", ES_MODULE),
}


def new_files(repo, checks, target, ran="", printing=0):
    """As a run would have recorded it, in which that file of tests ran."""
    run, verdict, repository = Run(), Verdict(), Repository(repo.path)
    run.plan.checks.extend(
        read_spec(f"Write it.\n\n## Acceptance\n\n{checks}", ["acceptance"]).checks
    )
    run.plan.tasks.add(input={"task_id": "thirds", "target_path": target})
    run.division.withheld_paths.extend([ran.encode()] if ran else [])
    verdict.results.add(name=f"{ran}::test", author=AUTHOR_REPOSITORY)
    verdict.results.add(check_id=run.plan.checks[0].check_id, line=printing, printed=True)
    tree = repository.tree(repository.head())
    return list(files_of_tests(Project(repository.trees, tree, run, verdict)))


@pytest.mark.parametrize("kind", PROJECTS)
def test_each_new_file_is_run_by_the_projects_own_command(repo, kind):
    (files, ran), command, path, code, *_ = *PROJECTS[kind], PYTHON_CODE
    repo.commit(files | {path: code})
    home, _, rest = path.partition("/") if "/" in path else (".", "", path)
    checks = PYTHON_CHECKS if path.endswith(".py") else NODE_CHECKS.replace("PATH", path)
    checks = checks.replace("MODULE", rest.removesuffix(".py").replace("/", "."))
    tools = installed()
    (repo.path / "node_modules").symlink_to(tools["node_modules"])
    python = Path(tools["virtual_environment"], "bin") if kind == "Django" else DEVFARM.parent
    search_path = f"{python}:{tools['node_modules']}/.bin:{os.environ['PATH']}"
    env = os.environ | {"PATH": search_path, "PYTHONDONTWRITEBYTECODE": "1", "PYTHONPATH": ""}

    def test():
        return subprocess.run(
            command, shell=True, cwd=repo.path, env=env, capture_output=True, text=True
        )

    new = new_files(repo, checks.replace("HOME", home.replace("src", ".")), path, ran, printing=4)
    repo.write({each.place.path(each.label): each.text for each in new})

    passing = test()
    assert passing.returncode == 0, passing.stdout + passing.stderr
    assert [each.doubt + each.harm for each in new] == [""] * checks.count("\n```\n")
    repo.write({path: code.replace("n / 3", "n / 4")})
    failing = test()
    said = failing.stdout + failing.stderr
    assert failing.returncode
    assert all(word in said for word in ("examples", "commands", "test_zero")[: len(new)]), said


def test_the_user_is_told_of_a_file_that_the_command_will_not_run(repo):
    files, ran = known("unittest")
    repo.commit(files | {"Makefile": "test:\n\tpython tests.py\n"})
    checks = (
        "```pycon\n>>> 1\n1\n```\n\n```python\ndef test_a(tmp_path):\n    assert tmp_path\n```\n"
    )

    new = new_files(repo, checks, "sums.py", ran)

    assert {each.place.path(each.label): each.doubt for each in new} == {
        "sealed_thirds_test.py": "it needs pytest",
        "test_thirds_examples.py": "the test command names its files one by one",
    }


@pytest.mark.parametrize(
    ("script", "needs", "language", "harm"),
    [
        ("ava", ["ava", "eslint-plugin-jest"], "js", "only for"),
        ("nyc tape test/*.js", ["tape", "mocha"], "js", "only for"),
        ("grunt test", ["jest-diff"], "js", "only for"),
        ("xo && mocha", [], "js", "laid out for xo"),
        ("prettier --check . && jest", [], "js", "laid out for prettier"),
        ("jest", [], "ts", "TypeScript"),
        ("jest", ["ts-jest"], "ts", ""),
        ("eslint . && mocha -R spec", ["prettier"], "js", ""),
        ("node test/a.js", [], "js", ""),
    ],
)
def test_a_file_that_could_fail_the_command_is_known(repo, script, needs, language, harm):
    files, ran = package(script, "test/a.js", devDependencies=dict.fromkeys(needs, "*"))
    repo.commit(files | {"thirds.js": COMMON_JS})

    (new,) = new_files(repo, f"```{language}\n> 1 + 1\n2\n```\n", "thirds.js", ran)

    assert harm in new.harm if harm else not new.harm
