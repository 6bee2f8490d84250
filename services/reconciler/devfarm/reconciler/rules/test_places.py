"""Where a project keeps its tests and how it names them, told without naming any."""

import functools
import os
import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from devfarm.core.paths import language_of, matcher
from devfarm.core.tasks import paths_of
from devfarm.v1.run_pb2 import Run
from devfarm.v1.task_pb2 import TaskInput, TestStyle

_MOST_PLACES = 3
# The part of a test's name that a tool looks for, round the part that is the test's own.
_NAME = re.compile(r"(tests?(?=[_.-])[_-]?)?(.*?)((?:[._-](?:tests?|spec))?\.\w+)")


def style_of_tests(run: Run, task: TaskInput) -> TestStyle:
    tests, secret = tuple(run.division.test_paths), tuple(run.order.project.withheld_patterns)
    places = _best_places(tests, secret, (*paths_of(task), *task.context_files))
    return TestStyle(tools=run.division.test_tools, places=places, shown=run.order.show_tests)


# Every step asks, and a project may have thousands of tests.
@functools.lru_cache(16)
def _best_places(tests: Sequence[bytes], secret: Sequence[str], near: Sequence[str]) -> list[str]:
    is_secret = matcher(secret)
    paths = (p for p in map(os.fsdecode, tests) if p.isprintable())
    places = Counter(_place(p) for p in paths if language_of(p) and not is_secret(p))

    def rank(place: str) -> tuple[bool, int, int]:
        shared = (posixpath.commonpath([place, path]) for path in near)
        is_bare = posixpath.basename(place).startswith("*.") and place.count(".") == 1
        return not is_bare, max(map(len, shared), default=0), places[place]

    ranked = sorted(places, key=rank, reverse=True)
    # Beside tests with a mark in their names, the files without one are their helpers.
    return [place for place in ranked[:_MOST_PLACES] if rank(place)[0] == rank(ranked[0])[0]]


def numbered(path: str, number: int) -> str | None:
    """Another name that the same tool takes. A file of settings has none."""
    folder, name = posixpath.split(path)
    if name in ("conftest.py", "__init__.py") or not (parts := _NAME.fullmatch(name)):
        return None
    before, own, after = parts.groups("")
    return posixpath.join(folder, f"{before}{own}_{number}{after}")


def _place(path: str) -> str:
    folder, name = posixpath.split(path)
    parts = _NAME.fullmatch(name)
    return posixpath.join(folder, f"{parts[1] or ''}*{parts[3]}" if parts else "*")
