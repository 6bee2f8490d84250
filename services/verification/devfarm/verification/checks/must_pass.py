"""Runs the tests of the repository's that a spec names."""

from collections.abc import Sequence

from devfarm.core.workbench.bench import Workbench
from devfarm.core.workbench.probes.results import Seen, result_of
from devfarm.v1.checks_pb2 import Check
from devfarm.v1.verdict_pb2 import FAILURE_NOT_REPORTED, CheckResult
from devfarm.verification.runners.node_test import NodeTest, is_script
from devfarm.verification.runners.pytest import Pytest
from devfarm.verification.runners.report import Report, file_of, selects
from devfarm.verification.runners.runner import Scope
from devfarm.verification.runners.suite import Suite


def by_suite(names: Sequence[str], suites: Sequence[Suite]) -> dict[Suite, list[str]]:
    found: dict[Suite, list[str]] = {}
    for name in names:
        for suite in _suites_of(file_of(name), suites):
            found.setdefault(suite, []).append(name)
    return found


def _suites_of(path: str, suites: Sequence[Suite]) -> list[Suite]:
    if owners := [each for each in suites if any(selects(path, f) for f in each.files or ())]:
        return owners
    # One that could not list its files, or a command, whose report has ids of its own.
    if silent := [each for each in suites if each.files is None]:
        return [
            each
            for each in silent
            if each.steps[0].folder == "" or selects(each.steps[0].folder, path)
        ]
    # The project's options leave it out.
    return [Suite((NodeTest() if is_script(path) else Pytest(),))]


async def check_must_pass(
    bench: Workbench, tree: str, checks: Sequence[Check], suites: Sequence[Suite]
) -> tuple[list[CheckResult], bool]:
    """The results, and whether the report was forged."""
    report = Report()
    for suite, names in by_suite([check.source for check in checks], suites).items():
        report.add(await suite.run(bench, tree, Scope(named=names)))
    return [result for check in checks for result in _results(report, check)], report.forged


def _results(report: Report, check: Check) -> list[CheckResult]:
    seen = {test: each for test, each in report.tests.items() if selects(check.source, test)}
    seen |= {
        file: why
        for file, why in report.unloaded.items()
        if selects(check.source, file) and not any(selects(file, test) for test in seen)
    }
    if not seen:
        absent = Seen(FAILURE_NOT_REPORTED, "the base commit has no such test")
        seen = {
            check.source: report.why_unloaded(check.source)
            or (absent if report.complete else report.absence)
        }
    return [result_of(check, test, 0, "passed", each, sealed=False) for test, each in seen.items()]
