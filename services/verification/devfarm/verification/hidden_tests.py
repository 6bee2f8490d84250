"""Checks a hidden pytest file: lifted asserts outside, and the rest by the runner's report."""

import re
from collections.abc import Sequence

from devfarm.core.probes.observations import Observation, observations
from devfarm.core.probes.results import Seen, result_of
from devfarm.core.probes.workbench import Workbench
from devfarm.v1.checks_pb2 import Check
from devfarm.v1.verdict_pb2 import FAILURE_NOT_REPORTED, FAILURE_SKIPPED, CheckResult
from devfarm.verification.inlining import CASE
from devfarm.verification.lifting import LiftedFile, LiftedTest, lift
from devfarm.verification.pytest_runner import run_pytest
from devfarm.verification.report import selects

# The project's own options must not deselect or rename what the spec wrote.
_PLAIN = ("-o", "addopts=", "-o", "python_functions=test", "-o", "python_classes=Test")


async def check_hidden_tests(
    bench: Workbench, tree: str, check: Check
) -> tuple[list[CheckResult], bool]:
    """The results, and whether the report was forged."""
    lifted = lift(check.source)
    entries = bench.trees.entries(tree)
    # Beside the project's fixtures, if it has any.
    folder = next((each for each in ("tests/", "test/") if f"{each}conftest.py" in entries), "")
    path = f"{folder}test_devfarm_hidden.py"
    with_file = bench.trees.changed(tree, {path: bench.trees.store(lifted.source.encode())})
    report, finished = await run_pytest(bench, with_file, [*_PLAIN, path])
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
        own = [each for each in arrived if each.test in (test_id, "")]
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
