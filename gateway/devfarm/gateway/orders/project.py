"""A repository's devfarm.toml: facts about that project, and never an endpoint or a key."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from devfarm.core.errors import InputError
from devfarm.core.paths import PROJECT_FILE, is_inside_tree, matcher
from devfarm.core.settings import first_problem, read_toml
from devfarm.v1.run_pb2 import Project

_NO_BREAK_SPACE = re.compile("(?m)^[^#\n]*\N{NO-BREAK SPACE}".encode())


def _pattern(text: str) -> str:
    """As typed, these would match nothing, and a file meant to be withheld would be shown."""
    if re.search(r"\\\w", text):
        raise ValueError("separate folders with /, not with \\")
    pattern = re.sub(r"^(!?)\./", r"\1/", text.strip())
    matcher([pattern])("")  # refuses a malformed one
    return pattern


def _report(text: str) -> str:
    path = text.strip().removeprefix("./")
    if path and (not is_inside_tree(path) or re.search(r"\\|[^/]\*\*|\*\*(?!/)", path)):
        raise ValueError("give a path from the root, such as build/junit.xml or reports/*.xml")
    return path


_Command = Annotated[str, AfterValidator(str.strip)]
_Pattern = Annotated[str, AfterValidator(_pattern)]


class _Facts(BaseModel):
    model_config = ConfigDict(extra="forbid")

    test_command: _Command = ""
    test_report: Annotated[str, AfterValidator(_report)] = ""
    test_scope: Literal["all", "near"] = "all"
    lint_command: _Command = ""
    setup: _Command = ""
    tests: list[_Pattern] = []
    withheld: list[_Pattern] = []


def read_project(content: bytes) -> Project:
    if found := _NO_BREAK_SPACE.search(content):
        line = content.count(b"\n", 0, found.end()) + 1
        raise InputError(
            f"{PROJECT_FILE}: line {line} has a no-break space; type a plain one there"
        )
    table = read_toml(content, PROJECT_FILE)
    if unknown := sorted(table.keys() - _Facts.model_fields.keys()):
        raise InputError(
            f"{PROJECT_FILE} cannot set {unknown[0]!r}; it takes {', '.join(_Facts.model_fields)}, "
            "and models and keys go in your own settings"
        )
    try:
        facts = _Facts(**table)
    except ValidationError as error:
        raise InputError(f"{PROJECT_FILE}: {first_problem(error)}") from error
    if facts.test_report and not facts.test_command:
        raise InputError(f"{PROJECT_FILE} has a test_report; add the test_command that writes it")
    return Project(
        test_command=facts.test_command,
        test_report=facts.test_report,
        near_tests_only=facts.test_scope == "near",
        lint_command=facts.lint_command,
        setup_command=facts.setup,
        test_patterns=facts.tests,
        withheld_patterns=facts.withheld,
    )
