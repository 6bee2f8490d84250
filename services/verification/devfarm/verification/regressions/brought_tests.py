"""Runs the tests that a patch brings. They must pass, and are never evidence."""

import asyncio
from collections.abc import Collection, Sequence

from devfarm.core.paths import language_of
from devfarm.core.trees.conventions import has_test_name, may_hold_tests
from devfarm.core.workbench.bench import Workbench
from devfarm.core.workbench.probes.results import result_of
from devfarm.v1.checks_pb2 import AUTHOR_WORKER, Check
from devfarm.v1.verdict_pb2 import (
    FAILURE_SKIPPED,
    FINDING_KIND_SUITE_NOT_RUN,
    STATUS_EXCUSED,
    STATUS_PASSED,
    STATUS_UNKNOWN,
    CheckResult,
    Finding,
)
from devfarm.v1.verification_pb2 import Suite as Wanted
from devfarm.verification.finding import find_suites
from devfarm.verification.finding.project import Project
from devfarm.verification.finding.search import Search
from devfarm.verification.regressions.excuses import Grounds, rule, unfinished
from devfarm.verification.runners.causes import Cause
from devfarm.verification.runners.report import Report, file_of, finding_of, is_among
from devfarm.verification.runners.runner import Scope
from devfarm.verification.runners.suite import Suite


async def check_brought_tests(
    bench: Workbench,
    tree: str,
    files: Collection[str],
    wanted: Wanted,
    grounds: Grounds,
    known: Sequence[CheckResult],
) -> tuple[list[CheckResult], list[Finding]]:
    """`files` are new, or changed tests. `known` are the results of the base's own tests."""
    asked: list[Suite] = []

    async def run(suite: Suite, search: Search) -> Report:
        asked.append(suite)
        left = [path for path in search.left(files) if suite.speaks(language_of(path))]
        if not (left if suite.tools else set(left).intersection(grounds.test_paths)):
            return Report()
        return await suite.run(bench, tree, Scope(left))

    search = Search(Project(bench.trees, tree), grounds.test_paths, run, among=files)
    await find_suites(search, wanted)
    reports = search.found()
    unrun = await asyncio.to_thread(_unrun, bench, tree, files, reports)
    # A command that lists its files cannot have these among them.
    for suite in (each for each in asked if each.tools):
        if named := [path for path in unrun if suite.speaks(language_of(path))]:
            report = await suite.run(bench, tree, Scope(named=named))
            if report.complete and set(named) <= set(map(file_of, report.tests)):
                reports.append((suite, report))
                unrun = [path for path in unrun if path not in named]
    passed = {result.name for result in known if result.status == STATUS_PASSED}
    judged = {result.name for result in known} - passed
    results: list[CheckResult] = []
    findings: list[Finding] = []
    for suite, report in reports:
        findings += unfinished(f"{suite.name}, with the patch's own tests,", report, grounds)
        for test, seen in (report.tests | report.unloaded).items():
            # An old test counts again only if the patch's version of it fails.
            if test in judged or (test in passed and not seen.failure):
                continue
            result = result_of(Check(author=AUTHOR_WORKER), test, 0, "passed", seen, sealed=False)
            if seen.failure == FAILURE_SKIPPED or (
                seen.failure and is_among(test, grounds.retired)
            ):
                rule(result, STATUS_EXCUSED, "")
            elif seen.failure and (cause := _farms_cause(grounds, report, test)):
                rule(result, STATUS_UNKNOWN, cause.text)
            results.append(result)
    for path in unrun:
        detail = f"the patch brings {path}, which none of the project's tools runs"
        findings.append(finding_of(FINDING_KIND_SUITE_NOT_RUN, detail, path))
    return results, findings


def _unrun(
    bench: Workbench, tree: str, files: Collection[str], reports: Sequence[tuple[Suite, Report]]
) -> list[str]:
    if any(len(suite.tools) < len(suite.steps) for suite, _ in reports):
        return []  # a command may have run any of them
    ran = {file for _, report in reports for file in report.files}
    new = set(files).difference(ran, bench.trees.entries(bench.base or tree))
    named = [path for path in new if has_test_name(path) and language_of(path)]
    return sorted(may_hold_tests(bench.trees, tree, named))


def _farms_cause(grounds: Grounds, report: Report, test: str) -> Cause | None:
    """A package that the project does not have is the patch's to do without."""
    cause = grounds.cause(report, test)
    return None if cause and cause.missing and not grounds.causes.unmet_manifests else cause
