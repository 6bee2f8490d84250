"""Where a project's test tool will find a new file: beside one that it ran, and named like it."""

import os
import posixpath
import re
from collections import Counter
from typing import NamedTuple

from devfarm.core.paths import language_of
from devfarm.core.trees import Trees
from devfarm.core.trees.conventions import has_test_name
from devfarm.core.workbench.environments.manifests import Manifests
from devfarm.v1.checks_pb2 import AUTHOR_REPOSITORY
from devfarm.v1.run_pb2 import Run
from devfarm.v1.verdict_pb2 import Verdict

Languages = tuple[str, ...]
PYTHON: Languages = ("python",)
NODE: Languages = ("javascript", "typescript")

_MARK = "(?:tests?|specs?|checks?)"
# What stands before and after the part of a test file's name that is its own.
_NAMINGS = (
    re.compile(r"()[^.]+(\..+\.\w+)"),
    re.compile(rf"({_MARK}[_-]).+(\.\w+)"),
    re.compile(rf"().+([_-]{_MARK}\.\w+)"),
)


# These judge every file's layout, and no comment in a file turns them off.
_STYLE_CHECKERS = re.compile(
    r"(?<![\w./])(xo|prettier|biome|dprint|jshint|jscs|black|ruff|flake8|isort|pylint|pycodestyle)"
    r"(?![\w./-])"
)


def style_harm(commands: str) -> str:
    found = _STYLE_CHECKERS.search(commands)
    return f"it is not laid out for {found[1]}" if found else ""


class Place(NamedTuple):
    folder: str
    # Of a file's name, with {} for its own part.
    naming: str
    # The project's test file that it goes beside, if there is one.
    neighbour: str = ""

    @property
    def root(self) -> str:
        """The way up to the repository's."""
        return "/".join(".." for part in self.folder.split("/") if part) or "."

    def path(self, label: str) -> str:
        return posixpath.join(self.folder, self.naming.replace("{}", label))


class NewFile(NamedTuple):
    place: Place
    label: str
    text: str
    # Why the project's test command may not run it.
    doubt: str = ""
    # Why it could make that command fail, and so must be left out.
    harm: str = ""


class Project(Manifests):
    """The tree with a run's work in it, and what that run saw of its tests."""

    def __init__(self, trees: Trees, tree: str, run: Run, verdict: Verdict) -> None:
        super().__init__(trees, tree)
        self.run = run
        self.name = run.plan.tasks[0].input.task_id.removesuffix("-1").replace("-", "_")
        # The check and line of each example whose result was printed.
        self.printed = {(each.check_id, each.line) for each in verdict.results if each.printed}
        self._targets = [task.input.target_path for task in run.plan.tasks]
        ran = {r.name.partition("::")[0] for r in verdict.results if r.author == AUTHOR_REPOSITORY}
        # Only files that hold nothing but tests are withheld.
        tests = run.division.test_paths or run.division.withheld_paths
        self._tests = [path for path in map(os.fsdecode, tests) if self.has(path)]
        self._ran = [path for path in self._tests if path in ran]

    def tests_in(self, languages: Languages) -> list[str]:
        named = filter(has_test_name, self._tests)
        ran, likely = (
            [path for path in paths if language_of(path) in languages]
            for paths in (self._ran, named)
        )
        return ran or [path for path in likely if not path.endswith("conftest.py")]

    def languages_for_commands(self) -> Languages:
        """Commands can be tested in any: best in one that both the work and the tests are in."""
        written = set(map(language_of, self._targets))

        def fit(languages: Languages) -> tuple[bool, bool]:
            return bool(self.tests_in(languages)), not written.isdisjoint(languages)

        return best if any(fit(best := max(PYTHON, NODE, key=fit))) else ()

    def place_among(self, languages: Languages, naming: str) -> Place | None:
        """`naming`, with the neighbour's ending, serves where that one's name has no mark."""
        if not (tests := self.tests_in(languages)):
            return None
        crowds = Counter(map(posixpath.dirname, tests))
        neighbour = max(
            tests, key=lambda path: (self._nearness(path), crowds[posixpath.dirname(path)])
        )
        folder, name = posixpath.split(neighbour)
        found = next(filter(None, (each.fullmatch(name) for each in _NAMINGS)), None)
        own = "{}".join(found.groups()) if found else naming + posixpath.splitext(name)[1]
        return Place(folder, own, neighbour)

    def usual_place(self, home: str, naming: str) -> Place:
        folders = (posixpath.join(home, name) for name in ("tests", "test"))
        return Place(next(filter(self.has_folder, folders), home), naming)

    def home_of(self, path: str, *manifests: str) -> str:
        """The nearest folder above the path, or else above the work, with one of these files."""
        folder = posixpath.dirname(path or self._targets[0])
        while folder and not any(self.has(folder, name) for name in manifests):
            folder = posixpath.dirname(folder)
        return folder

    def doubt_about(self, place: Place, commands: str) -> str:
        name = re.escape(posixpath.basename(place.neighbour))
        if name and re.search(rf"(?<![\w*.-]){name}(?![\w.])", commands):
            return "the test command names its files one by one"
        return ""

    def _nearness(self, path: str) -> int:
        paths = ([path.split("/")[:-1], each.split("/")[:-1]] for each in self._targets)
        return max(len(posixpath.commonprefix(each)) for each in paths)
