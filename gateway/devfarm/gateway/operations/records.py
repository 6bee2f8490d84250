"""What can be read from a run's record alone."""

from collections import Counter
from typing import Any, NamedTuple

from devfarm.v1.checks_pb2 import AUTHOR_REPOSITORY, Author
from devfarm.v1.run_pb2 import Attempt, Outcome, Run
from devfarm.v1.runs_pb2 import RunSummary
from devfarm.v1.verdict_pb2 import STATUS_PASSED, CheckResult, Grade, Status, Verdict

_STATUSES = ("passed", "failed", "excused", "unknown")


def word(enum: Any, value: int) -> str:
    """`needs_review` for OUTCOME_NEEDS_REVIEW, and nothing for an unspecified value."""
    names = getattr(enum, "DESCRIPTOR", enum).values_by_number
    prefix = names[0].name.removesuffix("UNSPECIFIED")
    return str(names[value].name).removeprefix(prefix).lower() if value else ""


def standing(summary: RunSummary) -> str:
    return word(Outcome, summary.outcome) or ("paused" if summary.paused else "running")


def judged_attempt(run: Run) -> Attempt:
    """The attempt that the outcome rests on; failing that, the last with a verdict."""
    if run.deciding_attempt:
        return run.attempts[run.deciding_attempt - 1]
    return next((each for each in reversed(run.attempts) if each.HasField("verdict")), Attempt())


def worth_a_row(verdict: Verdict) -> list[CheckResult]:
    """The repository's own tests that pass are only counted."""
    return [
        r for r in verdict.results if (r.author, r.status) != (AUTHOR_REPOSITORY, STATUS_PASSED)
    ]


class Tally(NamedTuple):
    """A verdict's checks of one author, that are equally hard to forge."""

    author: str
    grade: str
    passed: int
    failed: int
    excused: int
    unknown: int

    def __str__(self) -> str:
        counts = (f"{count} {name}" for name in _STATUSES if (count := getattr(self, name)))
        return f"{', '.join(counts)} ({self.author}, {self.grade})"


def tallies(verdict: Verdict) -> list[Tally]:
    counts = Counter((r.author, r.grade, word(Status, r.status)) for r in verdict.results)
    return [
        Tally(
            word(Author, author), word(Grade, grade), *(counts[author, grade, s] for s in _STATUSES)
        )
        for author, grade in sorted({(author, grade) for author, grade, _ in counts})
    ]
