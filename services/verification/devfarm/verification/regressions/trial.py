"""Holds a patch to the repository's own tests, the nearest first, and stops at a regression."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from devfarm.core.text import counted
from devfarm.core.workbench.bench import Workbench
from devfarm.v1.verdict_pb2 import STATUS_FAILED, CheckResult, Finding
from devfarm.verification.regressions.excuses import Comparison, Grounds, unfinished
from devfarm.verification.regressions.lenient_imports import with_lenient_imports
from devfarm.verification.regressions.nearness import Nearness
from devfarm.verification.runners.causes import FULL_DISK, WILDCARD
from devfarm.verification.runners.report import Report, file_of, is_among
from devfarm.verification.runners.runner import Scope
from devfarm.verification.runners.suite import Suite

# A test that fails half the time goes unnoticed in 6 more runs 3 times in 100.
_FLAKINESS_RUNS = 6
_FLAKINESS_SECONDS = 60
# A suite that takes less gains nothing from running its near tests first.
_QUICK_SECONDS = 10
# After a regression, so that a small suite still gets to name them all.
_GRACE_SECONDS = 2
_LOOK_SECONDS = 0.25

Files = tuple[str, ...] | None


@dataclass
class Baseline:
    """How some of a suite's files fare on the base."""

    report: Report
    seconds: float
    scope: Scope
    flaky: set[str] = field(default_factory=set)
    # Those that passed in every further run, and those that failed in every one.
    steady: set[str] = field(default_factory=set)
    failing_apart: set[str] = field(default_factory=set)


@dataclass
class Held:
    results: list[CheckResult] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    forged: bool = False
    # Which tests did not run, and were not meant to.
    remarks: list[str] = field(default_factory=list)
    # The base's tests that pass on both trees.
    passing: dict[Suite, set[str]] = field(default_factory=dict)

    def add(self, other: "Held") -> None:
        self.results += other.results
        self.findings += other.findings
        self.forged |= other.forged
        self.remarks += other.remarks
        self.passing |= other.passing

    @property
    def has_failed(self) -> bool:
        return self.forged or any(result.status == STATUS_FAILED for result in self.results)


@dataclass
class Trial:
    bench: Workbench
    # The same, noting which of the changed lines run.
    watching: Workbench
    base: str
    patched: str
    grounds: Grounds
    # They outlast this patch, since the base does not change between attempts.
    baselines: dict[tuple[Suite, Files], Baseline]
    show: Callable[[str], None]
    # Told which tests pass on the base, as their run on the patched tree begins.
    on_start: Callable[[Suite, set[str]], None] | None

    async def hold(self, suites: Sequence[Suite], nearness: Nearness, *, near_only: bool) -> Held:
        if near_only:
            return await self._hold_to_near(suites, nearness)
        for suite in suites:
            near = await asyncio.to_thread(self._worth_running_first, suite, nearness)
            if near and (held := await self._compare(suite, near, is_last=False)).has_failed:
                return held
        return await self._all([(suite, suite.files) for suite in suites])

    def _worth_running_first(self, suite: Suite, nearness: Nearness) -> Files:
        whole = self.baselines.get((suite, suite.files))
        if not suite.files or (whole and whole.seconds < _QUICK_SECONDS):
            return None
        near = nearness.nearest(suite.files)
        part = self.baselines.get((suite, near))
        return None if whole and part and part.seconds > whole.seconds / 4 else near

    async def _hold_to_near(self, suites: Sequence[Suite], nearness: Nearness) -> Held:
        near = await asyncio.to_thread(
            lambda: [(suite, suite.files and nearness.near(suite.files)) for suite in suites]
        )
        if not any(files for _, files in near):
            return await self._all([(suite, suite.files) for suite in suites])
        held = await self._all([(suite, files) for suite, files in near if files != ()])
        ran, all_files = sum(len(f or ()) for _, f in near), sum(len(s.files or ()) for s in suites)
        held.remarks.append(
            f"only the tests near the change ran ({ran} of {counted(all_files, 'file')})"
        )
        return held

    async def _all(self, parts: Sequence[tuple[Suite, Files]]) -> Held:
        total = Held()
        for suite, files in parts:
            total.add(await self._compare(suite, files, is_last=True))
            if total.has_failed:
                break
        return total

    async def _compare(self, suite: Suite, files: Files, *, is_last: bool) -> Held:
        is_old = (suite, files) in self.baselines
        baseline = self.baselines.get((suite, files)) or await self._baseline(suite, files)
        if is_last and self.on_start:
            self.on_start(suite, baseline.report.passed)
        bench = self.watching if self.watching.watched else self.bench
        while True:
            comparison = await self._run_patched(bench, suite, baseline)
            passes_now = await self._retry_old_failures(suite, baseline, comparison)
            if is_old and passes_now:
                # What was remembered may have been the machine's doing, on its day.
                baseline, is_old = await self._baseline(suite, files), False
                comparison = replace(comparison, before=baseline.report, flaky=baseline.flaky)
            broken = [each.name for each in comparison.results() if each.status == STATUS_FAILED]
            if await self._is_any_true(bench, suite, baseline, broken):
                break
            if bench is not self.bench and baseline.failing_apart.intersection(broken):
                # They do not survive being watched.
                bench = self.bench
            elif not comparison.was_stopped or baseline.failing_apart.intersection(broken):
                break
        after = comparison.after
        findings = [] if comparison.was_stopped else unfinished(suite.name, after, self.grounds)
        forged = after.forged and not baseline.report.forged
        both = (baseline.report.passed & after.passed) - baseline.flaky
        passing = {test for test in both if not is_among(test, self.grounds.retired)}
        return Held(comparison.results(), list(findings), forged, passing={suite: passing})

    async def _retry_old_failures(self, suite: Suite, old: Baseline, now: Comparison) -> bool:
        """Notes those whose words vary on the base too, and says whether one of them passes."""
        if not (differing := now.failing_otherwise()):
            return False
        again = await suite.run(self.bench, self.base, _narrowed(old.scope, suite, differing))
        now.varying = [t for t in differing if again.marks_of(t) != old.report.marks_of(t)]
        return any(not again.of(test).failure for test in now.varying)

    async def _baseline(
        self, suite: Suite, files: Files, unguarded: Sequence[str] = ()
    ) -> Baseline:
        began, report, scope = time.monotonic(), Report(), Scope(files, unguarded=unguarded)
        await self._follow(self.bench, suite, self.base, scope, report, 0, lambda: False)
        tripped = [test for test in report.failed if WILDCARD in report.detail_of(test)]
        if tripped and not unguarded:
            return await self._baseline(suite, files, tripped)
        baseline = Baseline(report, time.monotonic() - began, scope)
        self.baselines.pop((suite, files), None)
        if await asyncio.to_thread(self.grounds.is_the_projects_own, report):
            self.baselines[suite, files] = baseline
        return baseline

    async def _run_patched(self, bench: Workbench, suite: Suite, baseline: Baseline) -> Comparison:
        before, after, grounds = baseline.report, Report(), self.grounds
        trusted = before.passed - baseline.flaky

        def has_regressed() -> bool:
            return any(
                test in trusted and not is_among(test, [*grounds.retired, *grounds.covered])
                for test in after.failed
                if not FULL_DISK.search(after.detail_of(test))
            )

        is_tight = not before.complete or baseline.seconds > bench.limits.seconds / 2
        if not is_tight and not before.unloaded:
            # Code that never ends need not be given all the time there is.
            bench = bench.allowing(min(bench.limits.seconds, 60 + 10 * baseline.seconds))
        count, scope = len(before.tests), baseline.scope
        stopped = await self._follow(bench, suite, self.patched, scope, after, count, has_regressed)
        if stopped:
            # The runner had no chance to take its own checks out.
            after.tests = {test: seen for test, seen in after.tests.items() if test in before.tests}
        comparison = Comparison(before, after, grounds, baseline.flaky, stopped, is_tight)
        return await self._with_unloaded_tests(suite, comparison)

    async def _follow(
        self,
        bench: Workbench,
        suite: Suite,
        tree: str,
        scope: Scope,
        report: Report,
        count: int,
        should_stop: Callable[[], bool],
    ) -> bool:
        """Runs the tests, showing how far they are. Says whether it stopped them."""
        which = "tests" if scope.files == suite.files else "near tests"
        side = "on the base" if tree == self.base else "with the patch"
        task = asyncio.create_task(suite.run(bench, tree, scope, report))
        stop_at = float("inf")
        try:
            while not (await asyncio.wait([task], timeout=_LOOK_SECONDS))[0]:
                total = count or len(report.expected)
                count_done = len(report.tests)
                done = f"{count_done} of {total}" if total and total >= count_done else count_done
                self.show(f"{suite.name} {side}: {done} {which}")
                if time.monotonic() > stop_at:
                    return True
                if should_stop():
                    stop_at = min(stop_at, time.monotonic() + _GRACE_SECONDS)
            task.result()
            return False
        finally:
            if task.cancel():
                with suppress(asyncio.CancelledError):
                    await task

    async def _with_unloaded_tests(self, suite: Suite, comparison: Comparison) -> Comparison:
        """A test that was written first keeps its whole file from loading on the base."""
        before, after = comparison.before, comparison.after
        doubted = (test for test in after.failed if not is_among(test, self.grounds.covered))
        files = {file_of(test) for test in doubted if test in after.tests} & before.unloaded.keys()
        lenient = await asyncio.to_thread(with_lenient_imports, self.bench.trees, self.base, files)
        if lenient == self.base:
            return comparison
        again = await suite.run(self.bench, lenient, Scope(sorted(files)))
        unloaded = {
            k: v for k, v in before.unloaded.items() if k not in files or k in again.unloaded
        }
        known = replace(before, unloaded=unloaded, tests=before.tests | again.tests)
        known.details, known.marks = before.details | again.details, before.marks | again.marks
        return replace(comparison, before=known)

    async def _is_any_true(
        self, bench: Workbench, suite: Suite, baseline: Baseline, broken: Sequence[str]
    ) -> bool:
        """Runs them again on the base, a file at a time, until one is known not to be flaky."""
        if set(broken) - baseline.report.passed or baseline.steady.intersection(broken):
            return True
        by_file = defaultdict(list)
        for test in broken:
            if test not in baseline.failing_apart:
                by_file[file_of(test)].append(test)
        for tests in by_file.values():
            self.show(f"{suite.name}: making sure that {tests[0]} is not flaky on the base")
            await self._run_again(bench.watching(bench.watched), suite, baseline, tests)
            if baseline.steady.intersection(tests):
                return True
        return False

    async def _run_again(
        self, bench: Workbench, suite: Suite, baseline: Baseline, tests: Sequence[str]
    ) -> None:
        outcomes: dict[str, set[bool]] = {test: set() for test in tests}
        deadline = time.monotonic() + _FLAKINESS_SECONDS
        for _ in range(_FLAKINESS_RUNS):
            doubted = [test for test, seen in outcomes.items() if len(seen) < 2]
            if not doubted or time.monotonic() > deadline:
                break
            scope = _narrowed(baseline.scope, suite, doubted)
            if scope is not baseline.scope:
                scope = replace(scope, named=doubted)
            report = await suite.run(bench, self.base, scope)
            for test in doubted:
                # A failure that is the farm's shows nothing about the test.
                if not (report.of(test).failure and self.grounds.cause(report, test)):
                    outcomes[test].add(not report.of(test).failure)
        for test, seen in outcomes.items():
            # One that always fails when run apart depends on the order, which is no excuse.
            settled = baseline.steady if True in seen else baseline.failing_apart
            (baseline.flaky if len(seen) == 2 else settled).add(test)


def _narrowed(scope: Scope, suite: Suite, tests: Sequence[str]) -> Scope:
    files = set(map(file_of, tests))
    return replace(scope, files=sorted(files)) if files.issubset(suite.files or ()) else scope
