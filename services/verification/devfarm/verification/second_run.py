"""Runs tests of the repository's again, with their answers lifted out.

They were not written to be lifted, so a failure now is a doubt and no verdict.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from devfarm.core.probes.observations import observations
from devfarm.core.probes.results import Seen
from devfarm.core.probes.workbench import Workbench
from devfarm.core.text import clipped, valid
from devfarm.core.trees import Entry, Trees
from devfarm.v1.verdict_pb2 import FINDING_KIND_NEEDS_ANSWERS, Finding
from devfarm.verification.hidden_tests import judge_lifted, shown_name
from devfarm.verification.inlining import CASE
from devfarm.verification.lifting import LiftedFile, lift
from devfarm.verification.pytest_runner import run_pytest

# A file's path, and the name of a lifted test in it.
Test = tuple[str, str]

_UNFILTERED = ("-k", "", "-m", "")


async def needing_answers(
    bench: Workbench, tree: str, passed: Iterable[str], base: str | None = None
) -> list[Finding]:
    """Given a base, a test is doubted only if it does pass there without its answers."""
    files, entries = await asyncio.to_thread(_lift_files, bench.trees, tree, passed)

    async def failures(on: str, tests: Collection[Test]) -> dict[Test, Seen]:
        return (
            await _failures(bench, bench.trees.changed(on, entries), files, tests) if tests else {}
        )

    failed = await failures(tree, {(path, name) for path in files for name in files[path].tests})
    if base:
        # Both trees run the same few, since a test may depend on those before it.
        failed_on_base = await failures(base, failed)
        if failed.keys() - failed_on_base.keys():
            failed = await failures(tree, failed)
        failed = {test: seen for test, seen in failed.items() if test not in failed_on_base}
    findings: dict[str, Finding] = {}
    for (path, name), seen in failed.items():
        detail = (
            f"{path}::{shown_name(name)} passes only while its answers can be read; "
            f"without them: {seen.observed}"
        )
        findings.setdefault(
            path, Finding(kind=FINDING_KIND_NEEDS_ANSWERS, path=valid(path), detail=clipped(detail))
        )
    return list(findings.values())


def _lift_files(
    trees: Trees, tree: str, passed: Iterable[str]
) -> tuple[dict[str, LiftedFile], dict[str, Entry]]:
    functions: dict[str, set[str]] = defaultdict(set)
    for path, _, name in (test.partition("::") for test in passed):
        functions[path].add(name.partition("[")[0])
    files, sites = {}, 0
    for path, source in trees.read(tree, [p for p in functions if p.endswith(".py")]).items():
        try:
            lifted = lift(source, sites)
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
    return files, {path: trees.store(each.source.encode()) for path, each in files.items()}


async def _failures(
    bench: Workbench, tree: str, files: dict[str, LiftedFile], tests: Collection[Test]
) -> dict[Test, Seen]:
    paths = sorted({path for path, _ in tests})
    report, finished = await run_pytest(
        bench, tree, [*_UNFILTERED, *(f"./{path}" for path in paths)], kept=map("::".join, tests)
    )
    arrived = list(observations(finished))
    return {
        test: seen
        for path in paths
        for name, _, (_, _, seen) in judge_lifted(path, files[path], report, arrived)
        if seen.failure and (test := (path, name.partition("[")[0])) in tests
    }
