"""What one run of a test tool claims. It fills up while the tool runs."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from devfarm.core.text import abridged, one_line, valid
from devfarm.core.workbench.probes.results import Seen
from devfarm.v1.verdict_pb2 import (
    FAILURE_CRASHED,
    FAILURE_MISSING_NAME,
    FAILURE_NOT_REPORTED,
    FAILURE_SKIPPED,
    FAILURE_UNSPECIFIED,
    FAILURE_WRONG_ERROR,
    FAILURE_WRONG_VALUE,
    Finding,
    FindingKind,
)

PASSED = Seen(FAILURE_UNSPECIFIED, "passed")
UNREPORTED = Seen(FAILURE_NOT_REPORTED, "the runner did not report it")

_MOST_DETAIL = 8000
_VARIES = re.compile(r"0x[0-9a-f]+|/tmp/\S+|[\d.]+ ?m?s\b|duration_ms\W+[\d.]+|(?<=[a-z]):\d+:\d+")
_KINDS = {
    FAILURE_MISSING_NAME: re.compile(
        r"^(ImportError|ModuleNotFoundError|AttributeError: module)|Cannot find (module|package)"
        r"|export named|is not a function|undefined: |cannot find \w+ `|unresolved import"
    ),
    FAILURE_WRONG_ERROR: re.compile(r"DID NOT RAISE|not raised|Missing expected|did not panic"),
    FAILURE_WRONG_VALUE: re.compile(r"^assert|Assertion|assertion|expect\(|_test\.go:\d+: "),
}


@dataclass
class Report:
    """A test's id is its file's path from the root, then `::` and its names."""

    tests: dict[str, Seen] = field(default_factory=dict)
    # Files that could not be loaded or did not get to their end, and why.
    unloaded: dict[str, Seen] = field(default_factory=dict)
    # All that the tool said of each failure. That under "" is about the run as a whole.
    details: dict[str, str] = field(default_factory=dict)
    # Each of a test's failures in its own words, less what varies from run to run.
    marks: dict[str, set[str]] = field(default_factory=dict)
    # The tests that the tool said it would run.
    expected: dict[str, None] = field(default_factory=dict)
    # What a test that was expected and is absent gets.
    absence: Seen = UNREPORTED
    # Whether the tool got to its end.
    complete: bool = True
    # Whether a check that must fail did not.
    forged: bool = False
    # The files that the tool takes up, and those of them that are nothing but tests.
    files: dict[str, None] = field(default_factory=dict)
    test_files: set[str] = field(default_factory=set)
    plugin_files: set[str] = field(default_factory=set)
    # What a listing compiled, under names that start with the file's path.
    bytecode: dict[str, str] = field(default_factory=dict, repr=False)

    def of(self, test: str) -> Seen:
        return self.tests.get(test) or self.why_unloaded(test) or self.absence

    def why_unloaded(self, test: str) -> Seen | None:
        return next(filter(None, map(self.unloaded.get, names_for(test))), None)

    def detail_of(self, test: str) -> str:
        own = next(filter(None, map(self.details.get, names_for(test))), "")
        whole = self.details.get("", "") if self.of(test) == self.absence else ""
        return "\n".join(filter(None, [self.of(test).observed, own or whole]))

    @property
    def passed(self) -> set[str]:
        return {test for test, seen in self.tests.items() if not seen.failure}

    @property
    def failed(self) -> list[str]:
        outcomes = self.tests | self.unloaded
        return [name for name, seen in outcomes.items() if seen.failure not in (0, FAILURE_SKIPPED)]

    def take(self, record: dict[str, Any]) -> None:
        """A record is one line of what our reporters write."""
        self.expected |= dict.fromkeys(map(str, record.get("collected", [])))
        self.files |= dict.fromkeys(map(str, record.get("files", [])))
        self.test_files.update(map(str, record.get("test_files", [])))
        self.plugin_files.update(map(str, record.get("plugin_files", [])))
        self.bytecode.update(record.get("bytecode", {}))
        if "unloaded" in record or "ended" in record:
            seen = seen_as(str(record["outcome"]), str(record.get("why", "")))
            detail, case = str(record.get("detail", "")), record.get("case", "")
            if "unloaded" in record:
                self.unload(str(record["unloaded"]), seen, detail)
            else:
                self.end(str(record["ended"]), seen, detail, f"{case} {seen.observed}")

    def end(self, test: str, seen: Seen, detail: str = "", mark: str = "") -> None:
        """Tests may share a name, or be reported in parts, and then the worse stands."""
        self.mark(test, seen, mark)
        earlier = self.tests.get(test, PASSED)
        if test not in self.tests or _badness(seen) > _badness(earlier):
            self.tests[test] = seen
            if seen.failure:
                self.details[test] = abridged(detail, _MOST_DETAIL)

    def unload(self, file: str, seen: Seen, detail: str = "", mark: str = "") -> None:
        """Nothing passes in such a file: the rest of it is unknown."""
        self.mark(file, seen, mark)
        self.unloaded.setdefault(file, seen)
        self.details.setdefault(file, abridged(detail, _MOST_DETAIL))
        if seen.failure != FAILURE_SKIPPED:
            for test in [test for test in self.passed if selects(file, test)]:
                self.tests[test] = seen

    def mark(self, name: str, seen: Seen, words: str) -> None:
        if seen.failure not in (FAILURE_UNSPECIFIED, FAILURE_SKIPPED):
            self.marks.setdefault(name, set()).add(_VARIES.sub("", words or seen.observed))

    def marks_of(self, test: str) -> set[str]:
        return next(filter(None, map(self.marks.get, names_for(test))), set())

    def cut_short(self, why: Seen, detail: str = "") -> None:
        if self.complete:
            self.complete, self.absence = False, why
            self.details[""] = abridged(detail, _MOST_DETAIL)

    def add(self, other: "Report") -> None:
        self.tests |= other.tests
        self.unloaded |= other.unloaded
        self.details = other.details | self.details
        self.marks |= other.marks
        self.forged |= other.forged
        if not other.complete:
            self.cut_short(other.absence, other.details.get("", ""))


def seen_as(outcome: str, why: str) -> Seen:
    why = one_line(why)
    if outcome == "passed":
        return PASSED
    if outcome == "skipped":
        return Seen(FAILURE_SKIPPED, why or "skipped")
    kinds = (kind for kind, pattern in _KINDS.items() if pattern.search(why))
    return Seen(next(kinds, FAILURE_CRASHED), why or "failed")


def finding_of(kind: FindingKind.ValueType, detail: str, path: str = "") -> Finding:
    return Finding(kind=kind, path=valid(path), detail=valid(detail))


def file_of(test: str) -> str:
    return test.partition("::")[0]


def selects(name: str, test: str) -> bool:
    """Whether the name is the test's id, or that of its function, class, file or folder."""
    return test == name or test.startswith((f"{name}::", f"{name}[", f"{name.rstrip('/')}/"))


def is_among(test: str, names: Iterable[str]) -> bool:
    return any(selects(name, test) for name in names)


def names_for(test: str) -> Iterator[str]:
    """All that select it, the narrowest first."""
    yield test
    for joint in reversed(list(re.finditer(r"::|\[|/", test))):
        if joint.start():
            yield test[: joint.start()]


def _badness(seen: Seen) -> int:
    # One case of a table may be skipped while the others pass, and that hides no failure.
    return 0 if not seen.failure else 1 if seen.failure == FAILURE_SKIPPED else 2
