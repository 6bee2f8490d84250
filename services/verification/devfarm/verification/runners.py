"""Finds out how a repository's own tests are run, and runs them."""

import ast
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from devfarm.core.paths import matcher
from devfarm.core.probes.observations import silence
from devfarm.core.probes.results import Seen
from devfarm.core.probes.workbench import Workbench
from devfarm.core.text import one_line
from devfarm.v1.verdict_pb2 import FAILURE_UNSPECIFIED, FAILURE_WRONG_VALUE
from devfarm.verification.lifting import tests_in
from devfarm.verification.pytest_runner import run_pytest
from devfarm.verification.report import Report, selects

_is_pytest_file = matcher(["test_*.py", "*_test.py", "/conftest.py", "/pytest.ini", "/test*/*.py"])


class Runner(Protocol):
    async def run(self, bench: Workbench, tree: str, only: Sequence[str] = ()) -> Report:
        """Runs the suite, or at least the tests that `only` names."""


def runner_for(
    command: str, paths: Sequence[str], new_tests: Sequence[str], wanted: Sequence[str] = ()
) -> Runner | None:
    """`new_tests` came with the patch. They prove nothing, and could meddle with the others."""
    if plain := re.fullmatch(r"(?:python3? -m )?pytest((?: [^;&|<>$`]*)?)", command.strip()):
        return Pytest(tuple(shlex.split(plain[1])), tuple(new_tests))
    if command:
        return Command(command)
    has_tests = any(map(_is_pytest_file, paths)) or any(".py" in name for name in wanted)
    return Pytest((), tuple(new_tests)) if has_tests else None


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
class Command:
    command: str

    async def run(self, bench: Workbench, tree: str, only: Sequence[str] = ()) -> Report:
        async with bench.checkout(tree) as checkout:
            finished = await checkout.run_shell(self.command)
        if finished.exceeded:
            return Report(absence=Seen(*silence(finished)), complete=False)
        ending = one_line(finished.stdout[-300:].decode(errors="replace"))
        if finished.status:
            return Report(
                unloaded={self.command: Seen(FAILURE_WRONG_VALUE, f"[{finished.status}] {ending}")}
            )
        return Report(tests={self.command: Seen(FAILURE_UNSPECIFIED, "passed")})
