"""A repository's devfarm.toml: facts about that project, and never an endpoint or a key."""

from pydantic import BaseModel, ConfigDict, ValidationError

from devfarm.core.errors import InputError
from devfarm.core.paths import is_inside_tree, matcher
from devfarm.core.settings import first_problem, read_toml
from devfarm.v1.run_pb2 import Project

FILE_NAME = "devfarm.toml"


class _Facts(BaseModel):
    model_config = ConfigDict(extra="forbid")

    test_command: str = ""
    test_report: str = ""
    lint_command: str = ""
    setup: str = ""
    tests: list[str] = []
    withheld: list[str] = []


def read_project(content: bytes) -> Project:
    table = read_toml(content, FILE_NAME)
    if unknown := sorted(table.keys() - _Facts.model_fields.keys()):
        raise InputError(
            f"{FILE_NAME} cannot set {unknown[0]!r}; it takes {', '.join(_Facts.model_fields)}, "
            "and models and keys go in your own settings"
        )
    try:
        facts = _Facts(**table)
        matcher([*facts.tests, *facts.withheld])
    except ValidationError as error:
        raise InputError(f"{FILE_NAME}: {first_problem(error)}") from error
    except ValueError as error:
        raise InputError(f"{FILE_NAME}: {error}") from error
    report = facts.test_report.removeprefix("./")
    if report and not (facts.test_command and is_inside_tree(report) and _is_glob(report)):
        raise InputError(
            f"{FILE_NAME}: test_report is the path, from the repository's root, of what "
            "test_command writes, such as build/junit.xml or reports/*.xml"
        )
    return Project(
        test_report=report,
        test_command=facts.test_command,
        lint_command=facts.lint_command,
        setup_command=facts.setup,
        test_patterns=facts.tests,
        withheld_patterns=facts.withheld,
    )


def _is_glob(path: str) -> bool:
    return not path.endswith("**") and all(p == "**" or "**" not in p for p in path.split("/"))
