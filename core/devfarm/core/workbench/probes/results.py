"""Puts what was seen of a check into its message."""

from collections.abc import Sequence
from typing import NamedTuple

from devfarm.core.text import clipped
from devfarm.v1.checks_pb2 import Check
from devfarm.v1.verdict_pb2 import (
    GRADE_IN_PROCESS,
    GRADE_SEALED,
    STATUS_FAILED,
    STATUS_PASSED,
    CheckResult,
    Failure,
)


class Seen(NamedTuple):
    # FAILURE_UNSPECIFIED is a pass.
    failure: Failure.ValueType
    observed: str
    answered: bool = False


def result_of(
    check: Check, name: str, line: int, expected: str, seen: Seen, *, sealed: bool
) -> CheckResult:
    return CheckResult(
        check_id=check.check_id,
        name=clipped(name.strip()),
        line=line,
        author=check.author,
        grade=GRADE_SEALED if sealed else GRADE_IN_PROCESS,
        status=STATUS_FAILED if seen.failure else STATUS_PASSED,
        failure=seen.failure,
        expected=clipped(expected),
        observed=clipped(seen.observed),
        answered=seen.answered,
    )


def without_setup(results: Sequence[tuple[CheckResult, bool]]) -> list[CheckResult]:
    """An import or a build step must work, but is no evidence beside a real expectation."""
    if all(is_setup for _, is_setup in results):
        return [result for result, _ in results]
    return [result for result, is_setup in results if not is_setup or result.failure]


def trimmed(output: str) -> str:
    """Nobody can see trailing white space in a spec, and editors drop it."""
    return "\n".join(line.rstrip() for line in output.rstrip().split("\n"))
