"""Runs tests on a tree whose changed code has marks in it, which note that they have run."""

import asyncio
from collections.abc import Mapping

from devfarm.core.trees import Trees
from devfarm.core.workbench.bench import Workbench
from devfarm.verification.refactoring.dialect import Spot
from devfarm.verification.refactoring.due import Due
from devfarm.verification.refactoring.witnesses import Witnesses
from devfarm.verification.regressions.nearness import Nearness
from devfarm.verification.runners.report import file_of, is_among
from devfarm.verification.runners.runner import Scope
from devfarm.verification.runners.suite import Suite

_MOST_RUNS = 3


async def spots_reached(
    bench: Workbench, tree: str, due: Mapping[str, Due], witnesses: Witnesses, nearness: Nearness
) -> tuple[dict[str, set[Spot]], bool]:
    """Also says whether all the witnesses that were asked could answer."""
    spots = [(path, spot) for path, each in due.items() for spot in each.spots]
    marked = await asyncio.to_thread(_marked, bench.trees, tree, due, spots)
    unseen, is_whole = set(range(len(spots))), True
    for suite, tests in witnesses.items():
        near = set(await asyncio.to_thread(nearness.nearest, suite.files or ()))
        first = {test for test in tests if file_of(test) in near}
        # The nearest often reach it all. The others may depend on them, so they then run again.
        for some in (first, tests):
            if some and unseen and suite.tools:
                marks, have_all_passed = await _marks_run(bench, marked, suite, some)
                unseen -= marks
                is_whole &= have_all_passed or some is first
    reached: dict[str, set[Spot]] = {path: set() for path in due}
    for number, (path, spot) in enumerate(spots):
        if number not in unseen:
            reached[path].add(spot)
    return reached, is_whole


def _marked(trees: Trees, tree: str, due: Mapping[str, Due], spots: list[tuple[str, Spot]]) -> str:
    entries = {}
    for path, each in due.items():
        numbers = {spot: number for number, (home, spot) in enumerate(spots) if home == path}
        entries[path] = trees.store(each.source.marked(numbers), trees.entries(tree)[path].mode)
    return trees.changed(tree, entries)


async def _marks_run(
    bench: Workbench, tree: str, suite: Suite, wanted: set[str]
) -> tuple[set[int], bool]:
    """A run counts only if nothing ran in it but these tests, and each of those passed."""
    tests = wanted
    for _ in range(_MOST_RUNS):
        noting, files = bench.watching([]), set(map(file_of, tests))
        chosen = sorted(files) if files.issubset(suite.files or ()) else suite.files
        report = await suite.run(noting, tree, Scope(chosen, only=sorted(tests)))
        if report.forged or not report.complete:
            break
        failed = (report.tests.keys() & tests) - report.passed
        # A tool that cannot leave out a test has to leave out its file.
        strays = {*map(file_of, report.tests.keys() - tests), *report.unloaded}
        if not (failed or strays):
            return noting.marks, wanted <= report.passed
        if not (tests := {test for test in tests - failed if not is_among(test, strays)}):
            break
    return set(), False
