"""pytest, through a plugin of ours that reports each test as it ends."""

import ast
import configparser
import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from devfarm.core.probes.workbench import Workbench
from devfarm.core.sandbox import Finished
from devfarm.verification.lifting import tests_in
from devfarm.verification.runners.report import Report, file_of, is_among, names_for
from devfarm.verification.runners.runner import Runner, Scope
from devfarm.verification.runners.session import (
    Session,
    conclude_probe,
    new_canaries,
    open_session,
)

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
    # What the shell is given before the program: variables, or `nice`.
    prefix: str = ""

    async def list_tests(self, session: Session) -> None:
        finished = await self._probe(session, [*self.arguments, "--collect-only", "-q"], Scope())
        if finished.exceeded or b'"collected"' not in finished.report:
            session.cut_short(finished)

    async def run(self, session: Session, scope: Scope) -> None:
        if not scope.named:
            await self.start(session, self.arguments, scope)
            return
        known = {name for path in session.trees.entries(session.tree) for name in names_for(path)}
        named = dict.fromkeys(file_of(name).rstrip("/") for name in scope.named)
        if present := [name for name in named if name in known]:
            await self.start(session, self.naming(present), scope)
            self._expect_all(session, present, scope.named)

    def naming(self, files: Sequence[str]) -> list[str]:
        """Arguments that run these files, even where the project's options deselect them."""
        options = [each for each in self.arguments if each.startswith(("--doctest-", "--ds="))]
        return [*options, *_UNFILTERED, *(f"./{self.from_folder(file)}" for file in files)]

    async def start(self, session: Session, arguments: Sequence[str], scope: Scope) -> Finished:
        canaries = new_canaries()
        finished = await self._probe(session, arguments, scope, canaries)
        conclude_probe(session, finished, canaries)
        return finished

    async def _probe(
        self, session: Session, arguments: Sequence[str], scope: Scope, canaries: Sequence[str] = ()
    ) -> Finished:
        orders = {
            "arguments": [*_ALWAYS, *arguments],
            "files": scope.files,
            "named": scope.named,
            "canaries": canaries,
        }
        # Isolated, so that nothing in the tree runs before the probe has started.
        script = f"{self.prefix} python -I -B -m devfarm_probe.under_pytest"
        return await session.run(self.folder, script, orders=orders)

    def _expect_all(self, session: Session, files: Sequence[str], named: Sequence[str]) -> None:
        """Read here too, since the sandbox could leave a test out of its own list."""
        report = session.report
        reported = {name for test in report.tests for name in names_for(test)}
        for path, source in session.trees.read(session.tree, files).items():
            with suppress(SyntaxError, ValueError):
                for test in (f"{path}::{name}" for name in tests_in(ast.parse(source))):
                    if is_among(test, named) and test not in reported:
                        report.tests[test] = report.of(test)


async def run_pytest(
    bench: Workbench, tree: str, runner: Pytest, arguments: Sequence[str], named: Sequence[str] = ()
) -> tuple[Report, Finished]:
    """For lifted tests, whose observations are in what it returns."""
    async with open_session(bench, tree, Report()) as session:
        return session.report, await runner.start(session, arguments, Scope(named=named))
