"""Verification's whole story: apply the patch, put the tests back, run the checks on both trees."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, TypeVar

from devfarm.core.paths import language_of, matcher_of_tests
from devfarm.core.probes.commands import check_commands
from devfarm.core.probes.examples import check_examples
from devfarm.core.probes.workbench import Workbench
from devfarm.core.text import valid
from devfarm.core.trees import BadPatchError
from devfarm.v1.checks_pb2 import (
    AUTHOR_REPOSITORY,
    FORM_COMMANDS,
    FORM_MUST_PASS,
    FORM_PYTEST,
    Check,
)
from devfarm.v1.verdict_pb2 import (
    CONCLUSION_PASSED,
    FINDING_KIND_FORGED_REPORT,
    FINDING_KIND_NO_CHANGE,
    FINDING_KIND_REFUSED_PATCH,
    STATUS_FAILED,
    CheckResult,
    Finding,
    Verdict,
)
from devfarm.v1.verification_pb2 import VerifyRequest
from devfarm.verification.conclusion import conclude
from devfarm.verification.escapes import escapes
from devfarm.verification.hidden_tests import check_hidden_tests
from devfarm.verification.reach import unreached_lines
from devfarm.verification.report import Report
from devfarm.verification.runners import Both, Pytest, Runner, runner_for
from devfarm.verification.second_run import needing_answers
from devfarm.verification.suite import (
    Baseline,
    must_pass_results,
    regression_results,
    suite_not_run,
)
from devfarm.verification.tampering import Restored, changed_doctests, files_run_by, restore

Remembered = TypeVar("Remembered")
Checked = tuple[list[CheckResult], bool]

_REMEMBERED_RUNS = 64
_FORGERY = Finding(
    kind=FINDING_KIND_FORGED_REPORT,
    detail="a check that must fail did not, so the test report is forged",
)


class Verifier:
    def __init__(self, suite_seconds: float) -> None:
        self._suite_seconds = suite_seconds
        self._on_base: OrderedDict[Hashable, Any] = OrderedDict()

    async def verify(self, bench: Workbench, request: VerifyRequest) -> Verdict:
        trees, base = bench.trees, request.tree_id
        try:
            patched = await asyncio.to_thread(trees.patched, base, request.artifact.git_diff)
        except BadPatchError as error:
            return conclude(
                [], [Finding(kind=FINDING_KIND_REFUSED_PATCH, detail=valid(str(error)))]
            )
        if not (changed := trees.changed_paths(base, patched)):
            return conclude(
                [], [Finding(kind=FINDING_KIND_NO_CHANGE, detail="the patch changes nothing")]
            )
        if refusals := list(escapes(trees, patched, changed)):
            return conclude([], refusals)

        baseline = await self._baseline(bench, request)
        is_test = _test_files(request, baseline)
        runner_files = files_run_by(request.suite.command) | (
            baseline.report.plugin_files if baseline else set()
        )
        restored = restore(trees, base, patched, is_test, runner_files, request.suite.retired_tests)
        code = [
            path for path in changed if path in trees.entries(restored.tree) and not is_test(path)
        ]
        watching = bench.watching([path for path in code if path.endswith(".py")])

        results, findings = await self._spec_results(bench, watching, request, restored)
        findings = restored.findings + findings
        if baseline:
            more_results, more_findings = await self._suite_results(
                bench, watching, request, restored, baseline
            )
            results, findings = results + more_results, findings + more_findings

        if conclude(results, findings).conclusion == CONCLUSION_PASSED:
            findings = await self._doubts(bench, request, restored, results)
        verdict = conclude(results, findings)
        verdict.unreached.extend(unreached_lines(watching, base, restored.tree))
        verdict.unmeasured_paths.extend(
            valid(p) for p in code if language_of(p) not in ("", "python")
        )
        return verdict

    async def _spec_results(
        self, bench: Workbench, watching: Workbench, request: VerifyRequest, restored: Restored
    ) -> tuple[list[CheckResult], list[Finding]]:
        untouched = Restored(request.tree_id, request.tree_id, [], [])
        must_pass = [check for check in request.checks if check.form == FORM_MUST_PASS]
        groups = [[check] for check in request.checks if check.form != FORM_MUST_PASS]
        results: list[CheckResult] = []
        findings: list[Finding] = []
        for checks in filter(None, [*groups, must_pass]):
            before, seemed_forged = await self._remembered(
                _key(bench, request, checks), self._run, bench, request, untouched, checks
            )
            after, forged = await self._run(watching, request, restored, checks)
            _compare_with_base(after, before, checks[0].form not in (FORM_PYTEST, FORM_MUST_PASS))
            results += after
            if forged and not seemed_forged:
                findings = [_FORGERY]
        return results, findings

    async def _doubts(
        self,
        bench: Workbench,
        request: VerifyRequest,
        restored: Restored,
        results: Sequence[CheckResult],
    ) -> list[Finding]:
        # Lifting renames a table's cases, so one that is named alone cannot be found again.
        whole = {
            c.check_id for c in request.checks if c.form == FORM_MUST_PASS and "[" not in c.source
        }
        named = [result.name for result in results if result.check_id in whole]
        if not isinstance(_runner(bench, request, [], named), Pytest | Both):
            return []
        own = [result for result in results if result.author == AUTHOR_REPOSITORY]
        excused = {result.name.partition("[")[0] for result in own if result.failure}
        others = {result.name.partition("[")[0] for result in own} - excused
        patient, tree = bench.allowing(self._suite_seconds), restored.tree_for_runner
        return await needing_answers(patient, tree, named) or await needing_answers(
            patient, tree, others, request.tree_id
        )

    async def _run(
        self, bench: Workbench, request: VerifyRequest, restored: Restored, checks: Sequence[Check]
    ) -> Checked:
        if checks[0].form == FORM_COMMANDS:
            return await check_commands(bench, restored.tree, checks[0]), False
        if checks[0].form == FORM_PYTEST:
            return await check_hidden_tests(bench, restored.tree_for_runner, checks[0])
        if checks[0].form != FORM_MUST_PASS:
            return await check_examples(bench, restored.tree, checks[0]), False
        names = [check.source for check in checks]
        runner = _runner(bench, request, restored.new_tests, names)
        patient = bench.allowing(self._suite_seconds)
        # A test that the patch brings along is not the one that the spec named.
        brought = {name.partition("::")[0] for name in names}.intersection(restored.new_tests)
        tree = bench.trees.without(restored.tree_for_runner, brought)
        report = await runner.run(patient, tree, names) if runner else Report()
        return [
            result for check in checks for result in must_pass_results(report, check)
        ], report.forged

    async def _baseline(self, bench: Workbench, request: VerifyRequest) -> Baseline | None:
        runner = _runner(bench, request, [])
        if runner is None or not request.HasField("suite"):
            return None

        async def run() -> Baseline:
            return Baseline(await runner.run(bench.allowing(self._suite_seconds), request.tree_id))

        return await self._remembered(_key(bench, request), run)

    async def _suite_results(
        self,
        bench: Workbench,
        watching: Workbench,
        request: VerifyRequest,
        restored: Restored,
        baseline: Baseline,
    ) -> tuple[list[CheckResult], list[Finding]]:
        runner = _runner(bench, request, restored.new_tests)
        assert runner is not None
        after = await runner.run(watching.allowing(self._suite_seconds), restored.tree_for_runner)
        covered = [check.source for check in request.checks if check.form == FORM_MUST_PASS]
        results = regression_results(baseline.report, after, request.suite.retired_tests, covered)
        await baseline.excuse_flaky(
            runner, bench.allowing(self._suite_seconds), request.tree_id, results
        )
        forged = after.forged and not baseline.report.forged
        in_source = [
            test
            for test in baseline.report.tests
            if test.partition("::")[0] not in baseline.report.test_files
        ]
        return results, [
            *[_FORGERY] * forged,
            *suite_not_run(baseline.report, after),
            *changed_doctests(
                bench.trees, request.tree_id, restored.tree, in_source, request.suite.retired_tests
            ),
        ]

    async def _remembered(
        self, key: Hashable, run: Callable[..., Awaitable[Remembered]], *arguments: object
    ) -> Remembered:
        """The base does not change between attempts, so neither do its results."""
        found: Remembered = self._on_base.pop(key, None) or await run(*arguments)
        self._on_base[key] = found
        if len(self._on_base) > _REMEMBERED_RUNS:
            self._on_base.popitem(last=False)
        return found


def _runner(
    bench: Workbench, request: VerifyRequest, new_tests: Sequence[str], wanted: Sequence[str] = ()
) -> Runner | None:
    paths, suite = list(bench.trees.entries(request.tree_id)), request.suite
    return runner_for(suite.command, paths, new_tests, wanted, report=suite.report)


def _key(bench: Workbench, request: VerifyRequest, checks: Sequence[Check] = ()) -> Hashable:
    """All that a result on the base depends on."""
    messages = (request.environment, request.suite, *checks)
    sent = (message.SerializeToString() for message in messages)
    return bench.runtime.identity, request.tree_id, *sent


def _test_files(request: VerifyRequest, baseline: Baseline | None) -> Callable[[str], bool]:
    by_pattern = matcher_of_tests(request.test_patterns)
    named = {c.source.partition("::")[0] for c in request.checks if c.form == FORM_MUST_PASS}
    known = named | (baseline.report.test_files if baseline else set())
    return lambda path: path in known or by_pattern(path)


def _compare_with_base(
    after: Sequence[CheckResult], before: Sequence[CheckResult], by_line: bool
) -> None:
    failed = [result for result in before if result.status == STATUS_FAILED]
    passed = {result.name for result in before if result.status != STATUS_FAILED}
    for result in after:
        same = [old for old in failed if old.check_id == result.check_id]
        if by_line:
            same = [old for old in same if old.line == result.line]
        elif result.name in passed:
            # Not by the failures' names: a file that could not be loaded has not named its tests.
            same = []
        result.fails_on_base = bool(same)
        result.answered &= all(old.observed != result.observed for old in same)
