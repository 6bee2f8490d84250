"""The worker cannot know which paths are withheld, so it may write one by chance."""

import itertools
import os

from devfarm.core.paths import language_of
from devfarm.core.text import valid
from devfarm.core.trees import Entry, Trees
from devfarm.core.trees.conventions import holds_tests
from devfarm.reconciler.rules.test_places import numbered
from devfarm.reconciler.steps.run_trees import visible_tree
from devfarm.reconciler.walls.withholding import matcher_of_protected
from devfarm.v1.artifact_pb2 import CodeArtifact
from devfarm.v1.run_pb2 import Attempt, Run

_MOST_NAMES = 100


def protected_path_written(trees: Trees, run: Run, attempt: Attempt) -> str | None:
    return next(iter(_written(trees, run, attempt.artifact)[2]), None)


def start_diff(trees: Trees, run: Run, attempt: Attempt) -> bytes:
    """Without what it may not write, which it could not find and take out itself."""
    if not attempt.builds_on:
        return b""
    visible, patched, protected = _written(trees, run, run.attempts[attempt.builds_on - 1].artifact)
    return trees.diff(visible, trees.without(patched, protected))


def move_tests_aside(trees: Trees, run: Run, artifact: CodeArtifact) -> list[tuple[str, str]]:
    """Gives the worker's tests a free name beside the withheld ones. Returns both names."""
    visible, patched, protected = _written(trees, run, artifact)
    tests = set(map(os.fsdecode, run.division.test_paths))
    contents, entries = trees.read(patched, tests.intersection(protected)), trees.entries(patched)
    is_protected = matcher_of_protected(run)
    changes: dict[str, Entry | None] = {}
    moves = []
    for path, content in contents.items():
        if path.endswith("/__init__.py") and not content.strip():
            changes[path] = None
        elif language_of(path) and holds_tests(path, content):
            names = filter(None, (numbered(path, number) for number in range(2, _MOST_NAMES)))
            unused = (name for name in names if name not in entries and name not in changes)
            if free := next(itertools.filterfalse(is_protected, unused), None):
                changes |= {path: None, free: entries[path]}
                moves.append((valid(path), valid(free)))
    if changes:
        moved = trees.changed(patched, changes)
        artifact.git_diff = trees.diff(visible, moved)
        artifact.files_changed[:] = map(valid, trees.changed_paths(visible, moved))
    return moves


def _written(trees: Trees, run: Run, artifact: CodeArtifact) -> tuple[str, str, list[str]]:
    """The visible tree, that with the patch, and the protected paths that it changes."""
    visible = visible_tree(trees, run)
    patched = trees.patched(visible, artifact.git_diff)
    return (
        visible,
        patched,
        list(filter(matcher_of_protected(run), trees.changed_paths(visible, patched))),
    )
