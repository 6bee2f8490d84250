"""Finds the suites of pytest, unittest and Django."""

import asyncio
import configparser
import posixpath
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from devfarm.core.paths import matcher
from devfarm.core.trees.conventions import holds_tests, is_in_test_folder
from devfarm.core.trees.python_tests import PythonTests, python_tests
from devfarm.verification.finding.declared import declared_runners
from devfarm.verification.finding.project import Project, is_not_the_projects
from devfarm.verification.finding.search import Search
from devfarm.verification.runners.command import Command
from devfarm.verification.runners.command_lines import django
from devfarm.verification.runners.pytest import Pytest
from devfarm.verification.runners.report import Report
from devfarm.verification.runners.runner import Runner
from devfarm.verification.runners.unittest import Django, Unittest

_SETTINGS_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "manage.py", *_SETTINGS_FILES)
_SCRIPTS = ("runtests.py", "run_tests.py", "tests/runtests.py")
_DJANGO_SETTINGS = ("tests/settings.py", "tests/test_settings.py", "test_settings.py")

_has_pytests_name = matcher(["test_*.py", "*_test.py"])


async def find_python(search: Search) -> None:
    project = search.project
    sources = await asyncio.to_thread(_sources_of_tests, search)
    subprojects = [folder for folder in project.folders_with(*_MANIFESTS) if folder]
    folders = await asyncio.to_thread(
        sorted, [*subprojects, ""], key=lambda folder: not _configures_pytest(project, folder)
    )
    for folder in folders:
        start = f"{folder}/" if folder else ""
        # A subproject that has not had its turn yet keeps its tests for that.
        later = tuple(f"{f}/" for f in folders[folders.index(folder) + 1 :] if f.startswith(start))
        within = {path: text for path, text in sources.items() if path.startswith(start)}
        own = {path: text for path, text in within.items() if not path.startswith(later)}
        await _Folder(search, folder, own).find()


class _Folder:
    def __init__(self, search: Search, folder: str, sources: dict[str, PythonTests]) -> None:
        self._search, self._project = search, search.project
        self._folder, self._sources = folder, sources
        # Whether the project has said how its tests are run, and that has worked.
        self._is_settled = False

    @property
    def _left(self) -> list[str]:
        return self._search.left(self._sources)

    async def find(self) -> None:
        project, folder, search = self._project, self._folder, self._search
        is_configured = await asyncio.to_thread(_configures_pytest, project, folder)
        declared = await asyncio.to_thread(declared_runners, project, folder)
        for runner in (each for each in declared if "python" in each.languages):
            self._settle(await search.ask(runner, wanted=self._left, shares=True))
        for runner in await asyncio.to_thread(list, self._entry_points(is_configured)):
            if self._left or not self._is_settled:
                self._settle(await search.ask(runner, wanted=self._left))
        uses_pytest = is_configured or self._prefers_pytest()
        if uses_pytest and (self._left or (is_configured and not self._is_settled)):
            await self._ask_pytest(declared)
        rest = [path for path in self._left if not is_not_the_projects(path.removeprefix(folder))]
        if uses_pytest and search.among is None:
            # What pytest passed over under one of its own names, the project means to leave out.
            rest = [path for path in rest if not _has_pytests_name(path)]
        await self._ask_for_the_rest(rest)

    def _settle(self, report: Report) -> None:
        self._is_settled |= report.complete and bool(report.files)

    def _entry_points(self, is_configured: bool) -> Iterator[Runner]:
        project, folder = self._project, self._folder
        if is_configured and (
            not project.has(folder, "manage.py") or self._mentions("DJANGO_SETTINGS_MODULE")
        ):
            return
        for name in filter(lambda name: project.has(folder, name), _SCRIPTS):
            if "django" in (text := project.text(folder, name)) or "unittest" in text:
                yield (Django if "django" in text else Unittest)(folder, (name,))
        for name in ("manage.py", "tests/manage.py"):
            if "django" in project.text(folder, name):
                yield django(folder, [name])
        for name in _DJANGO_SETTINGS:
            if "INSTALLED_APPS" in project.text(folder, name):
                module = name.removesuffix(".py").replace("/", ".")
                yield django(folder, ["-m", "django"], [f"--settings={module}"])

    def _mentions(self, word: str) -> bool:
        names = (*_SETTINGS_FILES, *Pytest.settings, "conftest.py", "tests/conftest.py")
        return any(word in self._project.text(self._folder, name) for name in names)

    def _prefers_pytest(self) -> bool:
        left = [self._sources[path] for path in self._left]
        has_conftest = any(path.endswith("conftest.py") for path in self._search.likely)
        if any(each.load_tests for each in left) and not has_conftest:
            return any(each.functions and not each.cases for each in left)
        return any(has_conftest or t.functions or t.suits_pytest or not t.cases for t in left)

    async def _ask_pytest(self, declared: Sequence[Runner]) -> None:
        runner, wanted = Pytest(self._folder), list(filter(_has_pytests_name, self._left))
        # Beside a declared command, the rest count unless that is Django's, or leaves them out.
        tools = [each for each in declared if isinstance(each, Pytest)]
        is_ignoring = any(word.startswith("--ignore") for each in tools for word in each.arguments)
        is_due = tools and not is_ignoring and any(map(is_in_test_folder, wanted))
        optional = self._is_settled and not is_due
        report = await self._search.ask(runner, wanted=wanted, optional=optional)
        # Two packages or modules of one name cannot be loaded by one process.
        groups = self._by_import_root(wanted)
        for files in groups.values() if len(groups) > 1 else ():
            if any(report.why_unloaded(f) or not report.complete for f in self._search.left(files)):
                names = tuple(f"./{runner.from_folder(file)}" for file in files)
                apart = Pytest(self._folder, names)
                await self._search.ask(apart, wanted=files, optional=True)

    async def _ask_for_the_rest(self, paths: list[str]) -> None:
        folder, optional = self._folder, self._is_settled
        for files in self._by_import_root(paths).values():
            held = {path: self._sources[path] for path in files}
            if cases := [
                path
                for path, tests in held.items()
                if tests.load_tests or (tests.cases and not tests.functions)
            ]:
                runner = Unittest(folder, modules=tuple(cases))
                await self._search.ask(runner, wanted=cases, optional=optional)
            others = [path for path in self._search.left(files) if path not in cases]
            if functions := [path for path in others if held[path].functions]:
                names = tuple(f"./{posixpath.relpath(path, folder or '.')}" for path in functions)
                await self._search.ask(Pytest(folder, names), wanted=functions, optional=optional)
            for path in others:
                if path not in functions and held[path].script:
                    script = shlex.quote(posixpath.relpath(path, folder or "."))
                    await self._search.ask(Command(folder, f"python {script}"))

    def _by_import_root(self, paths: Iterable[str]) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for path in paths:
            root = posixpath.dirname(path)
            while root and self._project.has(root, "__init__.py"):
                root = posixpath.dirname(root)
            groups[root].append(path)
        return groups


def _sources_of_tests(search: Search) -> dict[str, PythonTests]:
    """The files that are worth asking a tool about."""
    trees, tree = search.project.trees, search.project.tree
    inline = set(trees.containing(tree, "TestCase)", ["*.py"])).difference(search.likely)
    likely = {p for p in search.likely if p.endswith(".py") and not p.endswith("conftest.py")}
    # Its tests may be made as it loads, or loading may be the test.
    named = {p for p in search.project.paths if _has_pytests_name(p)}
    named = {p for p in named if p in likely or posixpath.basename(p).startswith("test_")}
    texts = trees.read(tree, sorted(likely | inline | named))
    return {
        path: python_tests(text)
        for path, text in texts.items()
        if path in named or (b"def test" in text if path in inline else holds_tests(path, text))
    }


def _configures_pytest(project: Project, folder: str) -> bool:
    if any(project.has(folder, name) for name in _SETTINGS_FILES):
        return True
    for name, read in Pytest.settings.items():
        with suppress(ValueError, AttributeError, configparser.Error):
            if read(project.text(folder, name)) not in (None, (None, None)):
                return True
    return False
