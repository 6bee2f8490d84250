"""Holds a patch to the repository's own tests, and charges it only with what it broke."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from devfarm.core.probes.results import Seen, result_of
from devfarm.core.probes.workbench import Workbench
from devfarm.core.text import clipped
from devfarm.v1.checks_pb2 import AUTHOR_REPOSITORY, Check
from devfarm.v1.verdict_pb2 import (
    FAILURE_NOT_REPORTED,
    FAILURE_SKIPPED,
    FINDING_KIND_SUITE_NOT_RUN,
    STATUS_EXCUSED,
    STATUS_FAILED,
    CheckResult,
    Finding,
)
from devfarm.verification.report import Report, selects
from devfarm.verification.runners import Runner

# A test that fails half the time goes unnoticed in 6 more runs 3 times in 100.
_FLAKINESS_RUNS = 6
_FLAKINESS_SECONDS = 60

_OWN = Check(author=AUTHOR_REPOSITORY)


def must_pass_results(report: Report, check: Check) -> list[CheckResult]:
    tests = [test for test in report.tests if selects(check.source, test)]
    seen = {test: report.of(test) for test in tests}
    seen |= {
        file: why
        for file, why in report.unloaded.items()
        if selects(check.source, file) and not tests
    }
    if not seen:
        absent = Seen(FAILURE_NOT_REPORTED, "the base commit has no such test")
        seen = {
            check.source: report.why_unloaded(check.source)
            or (absent if report.complete else report.absence)
        }
    return [result_of(check, test, 0, "passed", each, sealed=False) for test, each in seen.items()]


def regression_results(
    before: Report, after: Report, retired: Sequence[str], covered: Sequence[str]
) -> list[CheckResult]:
    """`covered` names the must-pass tests, which have results of their own."""
    results = []
    for test in before.tests | after.tests | after.unloaded:
        if any(selects(name, test) for name in covered):
            continue
        result = result_of(_OWN, test, 0, "passed", after.of(test), sealed=False)
        if result.status == STATUS_FAILED and (why := _excuse(test, before, after, retired)):
            _excused(result, why)
        results.append(result)
    return results


def _excuse(test: str, before: Report, after: Report, retired: Sequence[str]) -> str:
    if any(selects(name, test) for name in retired):
        return "retired by the spec"
    if test in before.passed:
        return "its id differs from run to run" if _is_renamed(test, before, after) else ""
    if test in before.tests or before.why_unloaded(test) or not before.complete:
        skipped = before.of(test).failure == FAILURE_SKIPPED
        return "skipped on the base too" if skipped else "fails on the base too"
    if test in after.unloaded and any(selects(test, each) for each in before.tests):
        return "its tests are counted one by one"
    # A case that only the patch brings about, in a test that ran on the base.
    return "skipped" if after.of(test).failure == FAILURE_SKIPPED else ""


def _is_renamed(test: str, before: Report, after: Report) -> bool:
    """Whether its function has as many cases as ever. Those with new ids must pass in its place."""
    function, bracket, _ = test.partition("[")
    if not bracket or test in after.tests:
        return False
    old, new = ([t for t in each.tests if selects(function, t)] for each in (before, after))
    return len(new) >= len(old) and after.passed.issuperset(set(new).difference(old))


def suite_not_run(before: Report, after: Report) -> list[Finding]:
    """Without a baseline, nobody can say that nothing regressed."""
    all_pass_now = (
        after.complete and after.tests and after.passed == after.tests.keys() and not after.unloaded
    )
    broken = [why for why in after.unloaded.values() if why.failure != FAILURE_SKIPPED]
    if all_pass_now:
        return []
    if not before.complete:
        why = before.absence.observed
    elif broken and not before.tests and not after.tests:
        why = broken[0].observed
    else:
        return []
    detail = f"the repository's tests could not be run on the base: {why}"
    return [Finding(kind=FINDING_KIND_SUITE_NOT_RUN, detail=clipped(detail))]


@dataclass
class Baseline:
    """How the tests fare on the base."""

    report: Report
    flaky: set[str] = field(default_factory=set)
    retried: set[str] = field(default_factory=set)

    async def excuse_flaky(
        self, runner: Runner, bench: Workbench, base: str, results: Sequence[CheckResult]
    ) -> None:
        failed = {result.name for result in results if result.status == STATUS_FAILED}
        doubted = sorted(failed & self.report.passed - self.retried)
        outcomes: dict[str, set[bool]] = {test: set() for test in doubted}
        deadline = time.monotonic() + _FLAKINESS_SECONDS
        for _ in range(_FLAKINESS_RUNS):
            if not doubted or time.monotonic() > deadline:
                break
            passed = (await runner.run(bench, base, doubted)).passed
            for test in doubted:
                outcomes[test].add(test in passed)
            doubted = [test for test in doubted if len(outcomes[test]) < 2]
        # One that always fails when run apart depends on the order, which is no excuse.
        self.flaky |= {test for test, seen in outcomes.items() if len(seen) == 2}
        self.retried |= outcomes.keys()
        for result in results:
            if result.status == STATUS_FAILED and result.name in self.flaky:
                _excused(result, "flaky on the base")


def _excused(result: CheckResult, why: str) -> None:
    result.status = STATUS_EXCUSED
    result.observed = clipped(f"{why}: {result.observed}")
