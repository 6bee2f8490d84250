"""Counts a verdict's checks by who wrote them and how hard they are to forge."""

from collections import Counter
from typing import NamedTuple

from devfarm.gateway.operations.records import word
from devfarm.v1.checks_pb2 import Author
from devfarm.v1.verdict_pb2 import (
    STATUS_EXCUSED,
    STATUS_FAILED,
    STATUS_PASSED,
    STATUS_UNKNOWN,
    Grade,
    Verdict,
)


class Tally(NamedTuple):
    author: str
    grade: str
    passed: int
    failed: int
    excused: int
    unknown: int

    def __str__(self) -> str:
        counts = (
            f"{count} {name}"
            for name in ("passed", "failed", "excused", "unknown")
            if (count := getattr(self, name))
        )
        return f"{', '.join(counts)} ({self.author}, {self.grade})"


def tallies(verdict: Verdict) -> list[Tally]:
    counts = Counter((result.author, result.grade, result.status) for result in verdict.results)
    return [
        Tally(
            word(Author, author),
            word(Grade, grade),
            *(
                counts[author, grade, status]
                for status in (STATUS_PASSED, STATUS_FAILED, STATUS_EXCUSED, STATUS_UNKNOWN)
            ),
        )
        for author, grade in sorted({(author, grade) for author, grade, _ in counts})
    ]
