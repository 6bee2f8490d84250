"""What a repository's tests are. Withholding, tampering and running all go by this."""

import asyncio
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from devfarm.core.conventions import conventional_tests, has_test_name, holds_tests, is_unread
from devfarm.core.paths import language_of, module_of
from devfarm.core.probes.examples import check_examples
from devfarm.core.probes.results import Seen
from devfarm.core.probes.workbench import Workbench
from devfarm.core.text import counted, one_line
from devfarm.v1.checks_pb2 import FORM_EXAMPLES, FORM_MUST_PASS, Check
from devfarm.v1.verification_pb2 import Obstacle
from devfarm.v1.verification_pb2 import Suite as Wanted
from devfarm.verification.causes import Causes
from devfarm.verification.finding import find_suites
from devfarm.verification.finding.project import Project, is_not_the_projects
from devfarm.verification.finding.search import Search
from devfarm.verification.runners.report import Report, file_of
from devfarm.verification.runners.suite import Suite

_IMPORTED = re.compile(r"(?m)^(?:>>> )?\s*(?:from|import) +(\w+)")
_MOST_OBSTACLES = 3


@dataclass(frozen=True)
class Survey:
    # Each with what its tool listed.
    suites: dict[Suite, Report]
    # The tests with their helpers and data: those that a tool names, and those of convention.
    test_paths: frozenset[str]
    # The project's own files that start or set up a tool.
    runner_paths: frozenset[str]
    # Files with tests in them that no suite has.
    unclaimed: Sequence[str]

    def with_named(self, checks: Sequence[Check]) -> frozenset[str]:
        """A file that holds a must-pass test is one of tests, unless a tool knows it for source."""
        named = {file_of(check.source) for check in checks if check.form == FORM_MUST_PASS}
        return self.test_paths | (named - self.source_with_tests)

    @property
    def source_with_tests(self) -> set[str]:
        return {file for listed in self.suites.values() for file in listed.files} - self.test_paths

    @property
    def description(self) -> str:
        return ", ".join(
            suite.name + (f" ({counted(len(suite.files), 'file')})" if suite.files else "")
            for suite in self.suites
        )

    def unfound(self, changed: Sequence[str]) -> list[str]:
        """Tests that nothing runs, in a language that the patch changes or with no suite at all."""
        unspoken = {
            language
            for language in map(language_of, changed)
            if not any(suite.speaks(language) for suite in self.suites)
        }
        has_suite = bool(self.suites)
        return [p for p in self.unclaimed if not has_suite or language_of(p) in unspoken - {""}]

    def obstacles(self, causes: Causes) -> Iterator[Obstacle]:
        is_total = all(
            suite.tools and not (listed.complete and listed.files.keys() - listed.unloaded.keys())
            for suite, listed in self.suites.items()
        )
        found: dict[str, Obstacle] = {}
        for suite, listed in self.suites.items():
            for name in [*listed.unloaded, *[""] * (not listed.complete)]:
                if cause := causes.of(listed.of(name), listed.detail_of(name)):
                    what = f"{name} cannot be loaded" if name else f"{suite.name} cannot start"
                    detail = one_line(f"{what}: {cause.text}")
                    obstacle = Obstacle(detail=detail, missing=cause.missing, total=is_total)
                    found.setdefault(cause.text, obstacle)
        yield from list(found.values())[:_MOST_OBSTACLES]


async def take_survey(
    bench: Workbench, tree: str, wanted: Wanted, patterns: Sequence[str]
) -> Survey:
    trees = bench.trees
    likely = await asyncio.to_thread(conventional_tests, trees, tree, patterns)
    search = Search(Project(trees, tree), likely, lambda suite, _: suite.list_tests(bench, tree))
    await find_suites(search, wanted)
    suites, paths = dict(search.found()), trees.entries(tree)
    named = {file for each in suites.values() for file in each.test_files if file in paths}
    doubtful = [f for f in named - likely if has_test_name(f) and f.endswith("_test.py")]
    claimed = {file for listed in suites.values() for file in listed.files}
    others = [p for p in likely - claimed if language_of(p) and not is_not_the_projects(p)]
    sources = await asyncio.to_thread(trees.read, tree, others)
    scripts = {script for suite in suites for step in suite.steps for script in step.scripts}
    return Survey(
        suites,
        frozenset(likely | named.difference(doubtful)),
        frozenset(scripts.union(*(listed.plugin_files for listed in suites.values()))),
        sorted(
            path for path, text in sources.items() if is_unread(path) or holds_tests(path, text)
        ),
    )


async def import_obstacles(
    bench: Workbench, tree: str, survey: Survey, checks: Sequence[Check], causes: Causes
) -> list[Obstacle]:
    """Imports what the checks do, or with no checks the project's one package."""
    paths = [path for path in bench.trees.entries(tree) if path not in survey.test_paths]
    files = {module_of(path): path for path in paths if path.endswith(".py")}
    packages = [
        n for n, path in files.items() if "." not in n and posixpath.basename(path) == "__init__.py"
    ]
    imported = [name for check in checks for name in _IMPORTED.findall(check.source)]
    modules = [name for name in dict.fromkeys(imported) if name in files]
    if not (modules := modules if checks else packages * (len(packages) == 1)):
        return []
    probes = Check(form=FORM_EXAMPLES, source="".join(f">>> import {name}\n" for name in modules))
    obstacles = []
    for result in await check_examples(bench, tree, probes):
        cause = causes.of(Seen(result.failure, result.observed), result.observed)
        if result.failure and cause and cause.missing:
            detail = one_line(f"`{result.name}` fails: {cause.text}")
            obstacles.append(Obstacle(detail=detail, missing=cause.missing, total=True))
    return obstacles[:_MOST_OBSTACLES]
