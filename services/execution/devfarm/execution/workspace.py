"""The worker's visible tree, as a value. Every method may run git, so it blocks."""

import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from devfarm.core.trees import EXECUTABLE, FILE, LINK, Entry, Trees
from devfarm.core.trees.git import GitError
from devfarm.execution.edits.applying import File
from devfarm.execution.edits.refusal import UnusableReplyError

_BAD_PATH = "A path in the reply cannot be a file's name."
_MOST_LINKS = 40


@dataclass(frozen=True)
class Workspace:
    trees: Trees
    tree: str

    def followed(self, path: str) -> str:
        """Where the path leads. One that leads out of the tree, or nowhere, stays as it is."""
        entries, goal = self.trees.entries(self.tree), path
        for _ in range(_MOST_LINKS):
            places = map(str, reversed([PurePosixPath(goal), *PurePosixPath(goal).parents]))
            if not (
                link := next((p for p in places if p in entries and entries[p].mode == LINK), "")
            ):
                return goal
            text = os.fsdecode(self.trees.read(self.tree, [link])[link])
            place = posixpath.normpath(posixpath.join(posixpath.dirname(link), text))
            if not any(f"{each}/".startswith(f"{place}/") for each in entries):
                break
            goal = place + goal.removeprefix(link)
        return path

    def is_writable(self, path: str) -> bool:
        entries, parts = self.trees.entries(self.tree), PurePosixPath(path)
        places = map(str, [parts, *parts.parents])
        return all(entries[place].is_file for place in places if place in entries)

    def read(self, path: str) -> File | None:
        entries = self.trees.entries(self.tree)
        if path not in entries:
            return None
        if not entries[path].is_file:
            raise UnusableReplyError(f"{path} is a link or a submodule. Leave it alone.")
        return File(self.trees.read(self.tree, [path])[path], entries[path].mode == EXECUTABLE)

    def changed(self, files: Mapping[str, File | None]) -> "Workspace":
        for path in files:
            if any(each.startswith(f"{path}/") for each in self.trees.entries(self.tree)):
                raise UnusableReplyError(f"{path} is a folder. Name a file in it.")
        changes = {
            path: self.trees.store(file.content, EXECUTABLE if file.executable else FILE)
            if file
            else None
            for path, file in files.items()
        }
        return self.with_entries(changes)

    def with_entries(self, changes: Mapping[str, Entry | None]) -> "Workspace":
        try:
            tree = self.trees.changed(self.tree, changes)
        except GitError as error:
            raise UnusableReplyError(_BAD_PATH) from error
        # Git skips a path that it will not hold, and lets a file push out a folder of its name.
        wanted = {**self.trees.entries(self.tree), **changes}
        if self.trees.entries(tree) != {path: entry for path, entry in wanted.items() if entry}:
            raise UnusableReplyError(_BAD_PATH)
        return Workspace(self.trees, tree)

    def patched(self, patch: bytes) -> "Workspace":
        return Workspace(self.trees, self.trees.patched(self.tree, patch))

    def paths_changed_in(self, other: "Workspace") -> list[str]:
        before, after = self.trees.entries(self.tree), self.trees.entries(other.tree)
        return sorted(path for path in {*before, *after} if before.get(path) != after.get(path))
