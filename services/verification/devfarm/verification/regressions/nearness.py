"""Which test files are near a change: by their names first, and then by what they mention."""

import posixpath
import re
from collections.abc import Sequence
from functools import cached_property

from devfarm.core.trees import Trees

# Such a file goes by the name of its folder.
_NAMELESS = ("__init__", "__main__", "index", "main", "mod", "lib")
_DEFINITION = re.compile(
    rb"(?m)^(?:[-+]|@@.*@@ )\s*(?:(?:export|default|pub|async)\s+)*"
    rb"(?:def|class|function|fn|func(?: \(.*?\))?|const|struct|type)\s+(\w{3,})"
)


class Nearness:
    def __init__(self, trees: Trees, base: str, patched: str, changed: Sequence[str]) -> None:
        self._trees, self._base, self._patched, self._changed = trees, base, patched, changed
        self._folders = set(map(posixpath.dirname, changed))
        self._stems = {_stem(path).lstrip("_") or path for path in changed}
        self._stems.update(filter(None, map(_stem, changed)))

    def nearest(self, files: Sequence[str]) -> tuple[str, ...]:
        """Few enough to be worth a run of their own."""
        for few in (tuple(filter(self._is_namesake, files)), self.near(files)):
            if 0 < len(few) <= len(files) / 2:
                return few
        return ()

    def near(self, files: Sequence[str]) -> tuple[str, ...]:
        words = {*self._stems, *self._defined}
        mention = re.compile(
            rf"\b({'|'.join(map(re.escape, sorted(words)))})\b".encode(errors="replace")
        )
        texts = self._trees.read(self._base, files)
        return tuple(
            file
            for file in files
            if self._is_namesake(file) or mention.search(texts.get(file, b""))
        )

    def _is_namesake(self, file: str) -> bool:
        stem = re.sub(r"^tests?[-_]?|[-_](tests?|spec)$", "", _stem(file))
        # A Go package is tested by all the files in its folder.
        is_of_package = file.endswith(".go") and posixpath.dirname(file) in self._folders
        return file in self._changed or stem in self._stems or is_of_package

    @cached_property
    def _defined(self) -> set[str]:
        """The names whose definitions the patch changes."""
        options = ("-r", "--patch", "--unified=0", "--no-ext-diff", "--no-textconv")
        diff = self._trees.git.run("diff-tree", *options, self._base, self._patched)
        return {name.decode() for name in _DEFINITION.findall(diff)}


def _stem(path: str) -> str:
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0]
    return posixpath.basename(folder) or stem if stem in _NAMELESS else stem
