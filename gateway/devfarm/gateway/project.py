"""A repository's devfarm.toml: facts about that project, and never an endpoint or a key."""

from pydantic import BaseModel, ConfigDict, ValidationError

from devfarm.core.errors import InputError
from devfarm.core.paths import matcher
from devfarm.core.settings import first_problem, read_toml
from devfarm.v1.run_pb2 import Project

FILE_NAME = "devfarm.toml"


class _Facts(BaseModel):
    model_config = ConfigDict(extra="forbid")

    test_command: str = ""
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
    return Project(
        test_command=facts.test_command,
        lint_command=facts.lint_command,
        setup_command=facts.setup,
        test_patterns=facts.tests,
        withheld_patterns=facts.withheld,
    )
