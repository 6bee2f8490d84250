"""Jest, Vitest and Mocha, started as the project's script starts them, with a reporter of ours."""

import asyncio
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import ClassVar

from devfarm.core.workbench.probes.observations import GARBLED
from devfarm.core.workbench.runtime import PROBES
from devfarm.core.workbench.sandbox import Finished
from devfarm.v1.task_pb2 import TEST_TOOL_JEST, TEST_TOOL_MOCHA, TEST_TOOL_VITEST
from devfarm.verification.runners.report import file_of
from devfarm.verification.runners.runner import Runner, Scope
from devfarm.verification.runners.session import Session, output_of, why_it_ended

# As `npm run` has it, for a subproject with packages of its own.
LOCAL_PROGRAMS = 'PATH="$PWD/node_modules/.bin:$PATH"'
# Their exit status tells of coverage too.
_MEASURES_COVERAGE = re.compile(r"\b(nyc|c8|istanbul)\b")
_OVERRIDDEN = re.compile(
    r"(?<!\S)(--(watch(All)?|coverage[.\w]*|bail|ci|update\w*)(=\S+| \d+)?|-u)(?!\S)"
)


def _package_settings(text: str) -> object:
    package = json.loads(text or "{}")
    scripts, names = package.get("scripts", {}), ["test"]
    for name in names:
        words = re.findall(r"[\w:*.-]+", str(scripts.get(name, "")))
        called = (
            n for n in scripts if any(fnmatch(n, w) for w in [f"pre{name}", f"post{name}", *words])
        )
        names += [each for each in called if each not in names]
    return [scripts.get(name) for name in names], [package.get(n) for n in ("jest", "mocha", "ava")]


@dataclass(frozen=True)
class NodeTool(Runner):
    languages = ("javascript", "typescript")
    settings: ClassVar = {"package.json": _package_settings}
    options: ClassVar[Sequence[str]]

    # For the shell, with whatever wraps the tool.
    command: str = ""

    async def list_tests(self, session: Session) -> None:
        finished = await self._start(session, self.options, {"listing": True})
        if not _has_finished(finished):
            session.cut_short(finished)
        await self._note_test_files(session)

    async def run(self, session: Session, scope: Scope) -> None:
        files = list(dict.fromkeys(map(file_of, scope.named))) or scope.files
        if files is not None and not files:
            return
        report, failed_before = session.report, len(session.report.failed)
        arguments = [*self.options, *self._choosing(files or [])]
        orders = {"files": self._expanded(session, files), "only": scope.only}
        finished = await self._start(session, arguments, orders)
        is_unexplained = finished.status and len(report.failed) == failed_before
        if not _has_finished(finished):
            session.cut_short(finished)
        elif is_unexplained and not _MEASURES_COVERAGE.search(self.command):
            report.unload(self.command, why_it_ended(finished), output_of(finished))
        await self._note_test_files(session)

    def _choosing(self, files: Sequence[str]) -> list[str]:
        return []

    def _expanded(self, session: Session, names: Sequence[str] | None) -> list[str] | None:
        folders = tuple(f"{name.rstrip('/')}/" for name in names or ())
        within = [path for path in session.trees.entries(session.tree) if path.startswith(folders)]
        return None if names is None else [*names, *within]

    async def _note_test_files(self, session: Session) -> None:
        """Vitest also runs tests that stand in the source."""
        search = session.trees.containing
        source = await asyncio.to_thread(search, session.tree, "import.meta.vitest", [])
        session.report.test_files |= session.report.files.keys() - set(source)

    async def _start(self, session: Session, arguments: Sequence[str], orders: object) -> Finished:
        return await session.run(self.folder, f'{self._script} "$@"', arguments, orders=orders)

    @property
    def _script(self) -> str:
        return f"{LOCAL_PROGRAMS}\n{_OVERRIDDEN.sub('', self.command)}"


def _has_finished(finished: Finished) -> bool:
    return not finished.exceeded and b'"finished":true' in finished.report


@dataclass(frozen=True)
class Jest(NodeTool):
    name = "Jest"
    kind = TEST_TOOL_JEST
    protected = ("jest.config.*",)
    options = (
        f"--reporters={PROBES / 'jest_reporter.cjs'}",
        *("--bail=0", "--coverage=false", "--watchAll=false", "--watchman=false"),
        *("--passWithNoTests", "--ci"),
    )

    async def list_tests(self, session: Session) -> None:
        report = session.report
        listed = await self._start(session, [*self.options, "--listTests"], {})
        if listed.status or listed.exceeded:
            session.cut_short(listed)
            return
        report.files |= dict.fromkeys(re.findall(r"(?m)^\./(.+)$", _printed(listed)))
        shown = _printed(await self._start(session, [*self.options, "--showConfig"], {}))
        with suppress(*GARBLED):
            settings, _ = json.JSONDecoder().raw_decode(shown[shown.index("{") :])
            for config in settings["configs"]:
                setup = [*config["setupFiles"], *config["setupFilesAfterEnv"]]
                setup += filter(None, map(config.get, ("globalSetup", "testEnvironment")))
                report.plugin_files.update(path.removeprefix("./") for path in setup)
        await self._note_test_files(session)

    def _choosing(self, files: Sequence[str]) -> list[str]:
        return ["/" + re.sub(r"[^\w/]", ".", file.rstrip("/")) + "($|/)" for file in files]


def _printed(finished: Finished) -> str:
    return finished.stdout.decode(errors="replace")


@dataclass(frozen=True)
class Vitest(NodeTool):
    name = "Vitest"
    kind = TEST_TOOL_VITEST
    protected = ("vitest.config.*", "vitest.workspace.*", "vitest.projects.*")
    settings: ClassVar = {
        # What follows the start of its `test` section.
        f"vite.config.{ending}": lambda text: re.split(r"\btest\s*:", text, maxsplit=1)[1:]
        for ending in ("js", "ts", "mjs", "mts")
    }
    options = (
        f"--reporter={PROBES / 'vitest_reporter.mjs'}",
        *("--bail=0", "--coverage.enabled=false", "--watch=false", "--passWithNoTests=true"),
    )

    def _choosing(self, files: Sequence[str]) -> list[str]:
        return [self.from_folder(file) for file in files]


@dataclass(frozen=True)
class Mocha(NodeTool):
    name = "Mocha"
    kind = TEST_TOOL_MOCHA
    protected = (".mocharc.*", "mocha.opts")
    options = ("--reporter", str(PROBES / "mocha_reporter.cjs"))

    @property
    def _script(self) -> str:
        # As a variable, since older versions refuse the option.
        return f"export MOCHA_OPTIONS=--no-parallel {LOCAL_PROGRAMS}\n{self.command}"
