"""Finds out how a repository's own tests are run, and runs them."""

import ast
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from devfarm.core.paths import matcher
from devfarm.core.probes.workbench import Workbench
from devfarm.verification.command_runner import Command
from devfarm.verification.lifting import tests_in
from devfarm.verification.node_runner import NodeTest, is_node_test, is_script
from devfarm.verification.pytest_runner import run_pytest
from devfarm.verification.report import Report, selects

_is_pytest_file = matcher(["test_*.py", "*_test.py", "/conftest.py", "/pytest.ini", "/test*/*.py"])


class Runner(Protocol):
    async def run(self, bench: Workbench, tree: str, only: Sequence[str] = ()) -> Report:
        """Runs the suite, or at least the tests that `only` names."""


def runner_for(
    command: str,
    paths: Sequence[str],
    new_tests: Sequence[str],
    wanted: Sequence[str] = (),
    *,
    report: str = "",
) -> Runner | None:
    """`new_tests` came with the patch. They prove nothing, and could meddle with the others."""
    if plain := re.fullmatch(r"(?:python3? -m )?pytest((?: [^;&|<>$`]*)?)", command.strip()):
        # With a quote left open, it is for the shell to say so.
        with suppress(ValueError):
            return Pytest(tuple(shlex.split(plain[1])), tuple(new_tests))
    named = {name.partition("::")[0] for name in wanted}
    scripts = tuple(p for p in paths if is_node_test(p) or (p in named and is_script(p)))
    if command.split() == ["node", "--test"]:
        return NodeTest(scripts)
    if command:
        return Command(command, report, tuple(new_tests))
    runners: list[Runner] = []
    if any(map(_is_pytest_file, paths)) or any(".py" in name for name in wanted):
        runners.append(Pytest((), tuple(new_tests)))
    if any(selects(name, path) for name in named for path in scripts) if named else scripts:
        runners.append(NodeTest(scripts))
    return Both(*runners) if len(runners) == 2 else next(iter(runners), None)


@dataclass(frozen=True)
class Pytest:
    arguments: tuple[str, ...]
    ignored: tuple[str, ...]

    async def run(self, bench: Workbench, tree: str, only: Sequence[str] = ()) -> Report:
        if not only:
            return (await run_pytest(bench, tree, self.arguments, ignored=self.ignored))[0]
        paths = bench.trees.entries(tree)
        named = dict.fromkeys(name.partition("::")[0] for name in only)
        present = [name for name in named if any(selects(name, path) for path in paths)]
        if not present:
            return Report()
        # A named test runs even if the project's options deselect it.
        arguments = ["-k", "", "-m", "", *(f"./{name}" for name in present)]
        report, _ = await run_pytest(bench, tree, arguments, kept=only, ignored=self.ignored)
        for path, source in bench.trees.read(tree, present).items():
            # Read here too, since the sandbox could leave a test out of its own list.
            with suppress(SyntaxError, ValueError):
                for test in (f"{path}::{name}" for name in tests_in(ast.parse(source))):
                    wanted = any(selects(name, test) for name in only)
                    if wanted and not any(selects(test, each) for each in report.tests):
                        report.tests[test] = report.of(test)
        return report


@dataclass(frozen=True)
class Both:
    python: Runner
    node: Runner

    async def run(self, bench: Workbench, tree: str, only: Sequence[str] = ()) -> Report:
        for_python = [name for name in only if not is_script(name.partition("::")[0])]
        first = (
            await self.python.run(bench, tree, for_python) if for_python or not only else Report()
        )
        second = await self.node.run(bench, tree, only)
        return Report(
            tests=first.tests | second.tests,
            unloaded=first.unloaded | second.unloaded,
            absence=second.absence if first.complete else first.absence,
            complete=first.complete and second.complete,
            forged=first.forged or second.forged,
            test_files=first.test_files | second.test_files,
            plugin_files=first.plugin_files,
        )
