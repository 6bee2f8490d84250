"""Runs tests of the repository's again, with their answers lifted out.

They were not written to be lifted, so a failure now is a doubt and no verdict.
"""

import asyncio
import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from devfarm.core.text import clipped
from devfarm.core.trees import Entry
from devfarm.core.workbench.bench import Workbench
from devfarm.core.workbench.probes.observations import observations
from devfarm.core.workbench.probes.results import Seen
from devfarm.v1.checks_pb2 import FORM_MUST_PASS, Check
from devfarm.v1.verdict_pb2 import FINDING_KIND_NEEDS_ANSWERS, CheckResult, Finding
from devfarm.verification.checks.hidden_tests import judge_lifted, shown_name
from devfarm.verification.checks.must_pass import by_suite
from devfarm.verification.lifting import LiftedFile, lift
from devfarm.verification.lifting.inlining import CASE
from devfarm.verification.runners.pytest import Pytest
from devfarm.verification.runners.report import Report, file_of, finding_of
from devfarm.verification.runners.runner import Scope
from devfarm.verification.runners.session import open_session
from devfarm.verification.runners.suite import Suite

# A file's path, and the name of a lifted test in it.
Test = tuple[str, str]

_lift = functools.lru_cache(maxsize=256)(lift)


class SecondRuns:
    """Each goes on beside the suite's own run."""

    def __init__(self, bench: Workbench, base: str, tree: str, unliftable: set[Test]) -> None:
        """`unliftable` gathers the tests that fail on the base too without their answers."""
        self._bench, self._base, self._tree, self._unliftable = bench, base, tree, unliftable
        self._tasks: list[asyncio.Task[dict[Test, Seen]]] = []

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def start(self, suite: Suite, passing: Collection[str]) -> None:
        if _has_pytest(suite):
            self._tasks.append(asyncio.create_task(self._doubted(suite, passing)))

    async def findings(
        self, suites: Sequence[Suite], checks: Sequence[Check], results: Sequence[CheckResult]
    ) -> list[Finding]:
        # Lifting renames a table's cases, so one that is named alone cannot be found again.
        whole = {c.check_id for c in checks if c.form == FORM_MUST_PASS and "[" not in c.source}
        failed: dict[Test, Seen] = {}
        named = [result.name for result in results if result.check_id in whole]
        for suite, names in by_suite(named, suites).items():
            if _has_pytest(suite):
                lifted = await asyncio.to_thread(_Lifted.of, self._bench, suite, self._tree, names)
                failed |= await lifted.failures(self._tree, lifted.tests)
        excused = {result.name.partition("[")[0] for result in results if result.failure}
        for task in self._tasks:
            failed |= {
                (path, name): seen
                for (path, name), seen in (await task).items()
                if f"{path}::{name.partition(CASE)[0]}" not in excused
            }
        return _findings(failed)

    async def _doubted(self, suite: Suite, passing: Collection[str]) -> dict[Test, Seen]:
        """A test is doubted only if it does pass on the base without its answers."""
        lifted = await asyncio.to_thread(_Lifted.of, self._bench, suite, self._tree, passing)
        failed = await lifted.failures(self._tree, lifted.tests)
        # Both trees run the same few, since a test may depend on those before it.
        few = failed.keys() - self._unliftable
        self._unliftable.update(await lifted.failures(self._base, few))
        if few <= self._unliftable:
            return {}
        failed = await lifted.failures(self._tree, few)
        return {test: seen for test, seen in failed.items() if test not in self._unliftable}


def _has_pytest(suite: Suite) -> bool:
    return any(isinstance(step, Pytest) for step in suite.steps)


def _findings(failed: dict[Test, Seen]) -> list[Finding]:
    findings: dict[str, Finding] = {}
    for (path, name), seen in failed.items():
        detail = (
            f"{path}::{shown_name(name)} passes only while its answers can be read; "
            f"without them: {seen.observed}"
        )
        findings.setdefault(path, finding_of(FINDING_KIND_NEEDS_ANSWERS, clipped(detail), path))
    return list(findings.values())


@dataclass(frozen=True)
class _Lifted:
    bench: Workbench
    runner: Pytest
    files: dict[str, LiftedFile]
    entries: dict[str, Entry]
    # Without that of the lifted files, which holds their answers.
    bytecode: dict[str, str]

    @staticmethod
    def of(bench: Workbench, suite: Suite, tree: str, passed: Iterable[str]) -> "_Lifted":
        functions: dict[str, set[str]] = defaultdict(set)
        for path, _, name in (test.partition("::") for test in passed):
            functions[path].add(name.partition("[")[0])
        files, sites = {}, 0
        paths = sorted(path for path in functions if path.endswith(".py"))
        for path, source in bench.trees.read(tree, paths).items():
            try:
                lifted = _lift(source, sites)
            except (SyntaxError, ValueError, RecursionError):  # as for a newer Python than this one
                continue
            tests = {
                name: test
                for name, test in lifted.tests.items()
                if name.partition(CASE)[0] in functions[path]
            }
            if any(test.required for test in tests.values()):
                files[path] = replace(lifted, tests=tests)
                sites += len(lifted.sites)
        entries = {path: bench.trees.store(each.source.encode()) for path, each in files.items()}
        bytecode = {key: code for key, code in suite.bytecode.items() if file_of(key) not in files}
        runner = next(step for step in suite.steps if isinstance(step, Pytest))
        return _Lifted(bench, runner, files, entries, bytecode)

    @property
    def tests(self) -> set[Test]:
        return {(path, name) for path, file in self.files.items() for name in file.tests}

    async def failures(self, on: str, tests: Collection[Test]) -> dict[Test, Seen]:
        if not tests:
            return {}
        paths = sorted({path for path, _ in tests})
        tree = await asyncio.to_thread(self.bench.trees.changed, on, self.entries)
        # The first run has guarded the asserts that are left.
        probe = self.runner.probe([*self.runner.naming(paths), "--assert=plain"])
        async with open_session(self.bench, tree, report := Report(), self.bytecode) as session:
            finished = await probe.run(session, Scope(named=list(map("::".join, tests))))
        arrived = list(observations(finished))
        return {
            test: seen
            for path in paths
            for name, _, (_, _, seen) in judge_lifted(path, self.files[path], report, arrived)
            if seen.failure and (test := (path, name.partition("[")[0])) in tests
        }
