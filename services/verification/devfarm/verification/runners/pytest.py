"""pytest, through a plugin of ours that reports each test as it ends."""

import ast
import asyncio
import configparser
import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from devfarm.v1.task_pb2 import TEST_TOOL_PYTEST
from devfarm.verification.lifting import tests_in
from devfarm.verification.runners.python_probes import PythonProbe
from devfarm.verification.runners.report import file_of, is_among, names_for
from devfarm.verification.runners.runner import Runner, Scope
from devfarm.verification.runners.session import Session

_ALWAYS = ("--rootdir=.", "--continue-on-collection-errors", "--tb=line", "--no-header")
_UNFILTERED = ("-k", "", "-m", "")


def _ini_section(name: str) -> Callable[[str], object]:
    def read(text: str) -> object:
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(text)
        return dict(parser[name]) if name in parser else None

    return read


def _project_settings(text: str) -> object:
    settings = tomllib.loads(text)
    plugins = settings.get("project", {}).get("entry-points", {}).get("pytest11")
    return settings.get("tool", {}).get("pytest"), plugins


@dataclass(frozen=True)
class Pytest(Runner):
    name = "pytest"
    kind = TEST_TOOL_PYTEST
    languages = ("python",)
    protected = (
        *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
        # These run when Python starts, register plugins, or stand in for source that is reviewed.
        *("sitecustomize*", "usercustomize*", "*.pth", "*.dist-info/", "*.egg-info/", "*.pyc"),
        # These would shadow the runner.
        *(
            f"/{folder}{name}{ending}"
            for folder in ("", "src/")
            for name in ("pytest", "_pytest", "pluggy", "unittest", "devfarm_probe")
            for ending in (".py", "/")
        ),
        "test_devfarm_hidden.py",
    )
    settings: ClassVar = {
        "pyproject.toml": _project_settings,
        "tox.ini": _ini_section("pytest"),
        "setup.cfg": _ini_section("tool:pytest"),
    }

    arguments: tuple[str, ...] = ()
    # Variables, as the shell takes them before a program.
    prefix: str = ""

    async def list_tests(self, session: Session) -> None:
        await self.probe([*self.arguments, "--collect-only", "-q"]).list_tests(session)

    async def run(self, session: Session, scope: Scope) -> None:
        if not scope.named:
            await self.probe(self.arguments).run(session, scope)
            return
        known = {name for path in session.trees.entries(session.tree) for name in names_for(path)}
        named = dict.fromkeys(file_of(name).rstrip("/") for name in scope.named)
        if present := [name for name in named if name in known]:
            await self.probe(self.naming(present)).run(session, scope)
            await asyncio.to_thread(self._expect_all, session, present, scope.named)

    def naming(self, files: Sequence[str]) -> list[str]:
        """Arguments that run these files, even where the project's options deselect them."""
        options = [each for each in self.arguments if each.startswith(("--doctest-", "--ds="))]
        return [*options, *_UNFILTERED, *(f"./{self.from_folder(file)}" for file in files)]

    def probe(self, arguments: Sequence[str]) -> PythonProbe:
        orders = {"arguments": [*_ALWAYS, *arguments]}
        return PythonProbe("under_pytest", self.folder, self.prefix, orders)

    def _expect_all(self, session: Session, files: Sequence[str], named: Sequence[str]) -> None:
        """Read here too, since the sandbox could leave a test out of its own list."""
        report = session.report
        reported = {name for test in report.tests for name in names_for(test)}
        for path, source in session.trees.read(session.tree, files).items():
            with suppress(SyntaxError, ValueError):
                for test in (f"{path}::{name}" for name in tests_in(ast.parse(source))):
                    if is_among(test, named) and test not in reported:
                        report.tests[test] = report.of(test)
