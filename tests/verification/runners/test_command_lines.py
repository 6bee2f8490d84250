import pytest

from devfarm.verification.runners.command import Command
from devfarm.verification.runners.command_lines import runners_in
from devfarm.verification.runners.go import GoTest
from devfarm.verification.runners.node_test import NodeTest
from devfarm.verification.runners.node_tools import Jest, Mocha, Vitest
from devfarm.verification.runners.pytest import Pytest
from devfarm.verification.runners.unittest import Unittest

SCRIPTS = {
    "pretest": "npm run lint && tsc && eslint .",
    "lint": "./style.sh",
    "test": "echo Testing; run-s test:* && npm run e2e --workspaces",
    "test:unit": "nyc mocha 'test/**/*.js'",
    "posttest": "npm audit",
    "loop": "npm run loop",
}


def read(command):
    return runners_in(command, "", lambda _: SCRIPTS)


@pytest.mark.parametrize(
    ("command", "runners"),
    [
        ("uv run python -m pytest -k 'a && b'", [Pytest("", ("-k", "a && b"))]),
        ("cd api && A=1 coverage run -m pytest", [Pytest("api", (), "A=1")]),
        ("python -W error -m unittest discover", [Unittest("", ("-m", "unittest", "discover"))]),
        ("go test -race -tags unit ./...", [GoTest("", ("-tags=unit",))]),
        ("npx vitest run", [Vitest("", "vitest run")]),
        ("node --x node_modules/.bin/jest", [Jest("", "node --x node_modules/.bin/jest")]),
        (
            "tsx --test --test-reporter spec a.ts",
            [NodeTest("", "node --import=tsx", ("a.ts",))],
        ),
        ("npm test", [Command("", "tsc", is_npms=True), Mocha("", SCRIPTS["test:unit"])]),
    ],
)
def test_a_known_tool_is_found_in_a_command(command, runners):
    assert read(command) == runners


@pytest.mark.parametrize(
    "command",
    [
        "make a && make b",
        "pytest || true",
        "export A=1 && pytest",
        "pytest | tee log",
        "pytest 'open",
        "node test/mocha.js",
    ],
)
def test_any_other_command_runs_as_it_is_written(command):
    assert read(command) == [Command("", command)]


def test_a_script_that_calls_itself_is_not_followed_for_ever():
    assert [type(each) for each in read("npm run loop")] == [Command]
