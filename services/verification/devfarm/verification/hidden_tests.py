"""Checks a hidden pytest file: lifted asserts outside, and the rest by the runner's report."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from devfarm.core.probes.observations import Observation, observations
from devfarm.core.probes.results import Seen, result_of
from devfarm.core.probes.workbench import Workbench
from devfarm.core.text import clipped, valid
from devfarm.v1.checks_pb2 import Check
from devfarm.v1.verdict_pb2 import (
    FAILURE_NOT_REPORTED,
    FAILURE_SKIPPED,
    FINDING_KIND_NEEDS_ANSWERS,
    CheckResult,
    Finding,
)
from devfarm.verification.inlining import CASE
from devfarm.verification.lifting import LiftedFile, LiftedTest, lift
from devfarm.verification.pytest_runner import run_pytest
from devfarm.verification.report import selects

# The project's own options must not deselect or rename what the spec wrote.
_PLAIN = ("-o", "addopts=", "-o", "python_functions=test", "-o", "python_classes=Test")
_UNFILTERED = ("-k", "", "-m", "")


async def check_hidden_tests(
    bench: Workbench, tree: str, check: Check
) -> tuple[list[CheckResult], bool]:
    """The results, and whether the report was forged."""
    entries = bench.trees.entries(tree)
    # Beside the project's fixtures, if it has any.
    folder = next((each for each in ("tests/", "test/") if f"{each}conftest.py" in entries), "")
    path = f"{folder}test_devfarm_hidden.py"
    return await _run_lifted(bench, tree, check, path, lift(check.source), _PLAIN)


async def needing_answers(bench: Workbench, tree: str, passed: Iterable[str]) -> list[Finding]:
    """Runs tests of the repository's again, with their answers lifted out.

    They were not written to be lifted, so a failure now is a doubt and no verdict.
    """
    functions: dict[str, set[str]] = defaultdict(set)
    for path, _, name in (test.partition("::") for test in passed):
        functions[path].add(name.partition("[")[0])
    findings = []
    for path, source in bench.trees.read(tree, functions).items():
        try:
            lifted = lift(source)
        except (SyntaxError, ValueError):  # a doctest's text, or a newer Python than this one
            continue
        tests = {
            name: test
            for name, test in lifted.tests.items()
            if name.partition(CASE)[0] in functions[path]
        }
        if not any(test.required for test in tests.values()):
            continue
        lifted, kept = replace(lifted, tests=tests), [f"{path}::{name}" for name in tests]
        results, _ = await _run_lifted(bench, tree, Check(), path, lifted, _UNFILTERED, kept)
        if failed := next((result for result in results if result.failure), None):
            detail = (
                f"{path}::{failed.name} passes only while its answers can be read; "
                f"without them: {failed.observed}"
            )
            findings.append(
                Finding(kind=FINDING_KIND_NEEDS_ANSWERS, path=valid(path), detail=clipped(detail))
            )
    return findings


async def _run_lifted(
    bench: Workbench,
    tree: str,
    check: Check,
    path: str,
    lifted: LiftedFile,
    options: Sequence[str],
    kept: Sequence[str] = (),
) -> tuple[list[CheckResult], bool]:
    with_file = bench.trees.changed(tree, {path: bench.trees.store(lifted.source.encode())})
    report, finished = await run_pytest(bench, with_file, [*options, f"./{path}"], kept=kept)
    arrived = [each for each in observations(finished) if 0 <= each.site < len(lifted.sites)]

    expected: dict[str, LiftedTest] = {}
    for name, test in lifted.tests.items():
        cases = [each for each in report.tests if selects(f"{path}::{name}", each)]
        expected |= dict.fromkeys(cases or [f"{path}::{name}"], test)
    # Tests that only show at run time, such as inherited ones, must pass too.
    unforeseen = LiftedTest(line=0, required=frozenset(), sealed=False)
    expected |= {each: unforeseen for each in report.tests if each not in expected}

    results = []
    for test_id, test in (expected or {path: unforeseen}).items():
        # What is observed on import, or as the session's fixtures end, counts for every test.
        own = [each for each in arrived if each.test == test_id or each.test not in expected]
        line, wanted, seen = _judged(lifted, test, own, report.of(test_id))
        name = re.sub(rf"{CASE}(\d+)", r"[\1]", test_id.removeprefix(f"{path}::"))
        results.append(result_of(check, name, line, wanted, seen, sealed=test.sealed))
    return results, report.forged


def _judged(
    lifted: LiftedFile, test: LiftedTest, arrived: Sequence[Observation], reported: Seen
) -> tuple[int, str, Seen]:
    for observation in arrived:
        site = lifted.sites[observation.site]
        if (
            failure := site.expectation.failure(observation)
        ) and reported.failure != FAILURE_SKIPPED:
            return (
                site.line,
                f"{site.probe}: {site.expectation.text}",
                Seen(failure, str(observation)),
            )
    missing = sorted(test.required - {observation.site for observation in arrived})
    if missing and not reported.failure:
        site = lifted.sites[missing[0]]
        never = Seen(FAILURE_NOT_REPORTED, "it was never observed")
        return site.line, f"{site.probe}: {site.expectation.text}", never
    return test.line, "passed", reported
