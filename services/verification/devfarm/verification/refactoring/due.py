"""Which lines of each tree a refactoring needs the tests to reach."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from devfarm.core.paths import language_of, matcher
from devfarm.core.trees import Trees
from devfarm.verification.refactoring.dialect import Spot
from devfarm.verification.refactoring.names import changed_data, changed_names, mentions
from devfarm.verification.refactoring.source import Source, UnreadableError

_PROSE = ("md", "markdown", "rst", "adoc")
_PAPERS = ("README", "CHANGELOG", "CHANGES", "HISTORY", "NEWS", "AUTHORS", "LICEN[CS]E", "COPYING")
# Among the source, such a file may be a template or a prompt.
_is_documentation = matcher(
    [
        *(f"/*.{ending}" for ending in _PROSE),
        *(
            f"/{folder}/**/*.{e}"
            for folder in ("doc", "docs")
            for e in (*_PROSE, "png", "svg", "jpg")
        ),
        *(f"{name}.{ending}" for name in _PAPERS for ending in (*_PROSE, "txt")),
        *(f"/{name}" for name in _PAPERS),
    ]
)
_ACTING_COMMENT = re.compile(rb"\A#!.*|\A(?:.*\n)?[ \t]*#.*coding[:=]\s*(?!utf-?8)\w.*|@jsx\w* \S+")


@dataclass
class Due:
    source: Source
    lines: dict[int, set[Spot]] = field(default_factory=dict)

    @property
    def spots(self) -> list[Spot]:
        return sorted(set().union(*self.lines.values()))

    def add(self, numbers: Iterable[int]) -> None:
        self.lines |= {number: self.source.lines[number].spots for number in numbers}

    def missed(self, reached: set[Spot]) -> list[int]:
        return sorted(number for number, spots in self.lines.items() if spots - reached)


def due_lines(
    trees: Trees, base: str, patched: str, test_paths: Collection[str]
) -> tuple[dict[str, Due], dict[str, Due], dict[str, str]]:
    """Those of the base, those of the patched tree, and why other files cannot be measured."""
    changed = trees.changed_paths(base, patched)
    paths = [path for path in changed if language_of(path) or not _is_documentation(path)]
    old, new = trees.read(base, paths), trees.read(patched, paths)
    removed, added, unmeasured = {}, {}, {}
    for path in paths:
        entries = [e[path] for e in map(trees.entries, (base, patched)) if path in e]
        try:
            if not all(entry.is_file and entry.mode == entries[0].mode for entry in entries):
                raise UnreadableError("it is a link, or its mode changes")
            before, after = (Due(Source(path, each.get(path, b""))) for each in (old, new))
            if path in old and _ACTING_COMMENT.findall(old[path]) != _ACTING_COMMENT.findall(
                new.get(path, old[path])
            ):
                raise UnreadableError("a comment that decides how it is run changes")
        except UnreadableError as error:
            unmeasured[path] = str(error)
            continue
        _compare(before, after)
        if len(entries) == 1 and path.endswith(".py") and not (before.lines or after.lines):
            # With no code in it, it still makes a package or hides a module.
            only = before if path in old else after
            only.lines[1] = {only.source.end}
        removed[path], added[path] = before, after

    sources = {path: (removed[path].source, added[path].source) for path in added}
    for path, name in changed_data(sources):
        unmeasured[path] = f"the data in {name} changes"
    for path, inside, outside in changed_names(sources):
        added[path].add(mentions(added[path].source, inside))
        for user, content in _users(trees, patched, path, outside, test_paths):
            try:
                due = added.get(user) or added.setdefault(user, Due(Source(user, content)))
                due.add(mentions(due.source, outside))
            except UnreadableError as error:
                unmeasured[user] = str(error)
    return _with_lines(removed), _with_lines(added), unmeasured


def _compare(before: Due, after: Due) -> None:
    old, new = list(before.source.lines), list(after.source.lines)
    codes = list(map(before.source.code_of, old)), list(map(after.source.code_of, new))
    for kind, start, end, new_start, new_end in SequenceMatcher(None, *codes, False).get_opcodes():
        if kind != "equal":
            before.add(old[start:end])
            after.add(new[new_start:new_end])


def _users(
    trees: Trees, tree: str, path: str, names: Collection[str], test_paths: Collection[str]
) -> Iterator[tuple[str, bytes]]:
    """The other source files that name both the module and one of these."""
    if not names:
        return
    module = re.sub(r"(/(__init__|index))?\.\w+$", "", path)
    word = posixpath.basename(module)
    kin = ("python",) if path.endswith(".py") else ("javascript", "typescript")
    others = [
        other
        for other in trees.containing(tree, word, [])
        if language_of(other) in kin and other != path and other not in test_paths
    ]
    patterns = [_any_word([word]), _any_word(name.lstrip(".") for name in names)]
    for other, content in trees.read(tree, others).items():
        if all(pattern.search(content.decode(errors="replace")) for pattern in patterns):
            yield other, content


def _any_word(words: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)({'|'.join(map(re.escape, words))})(?!\w)")


def _with_lines(files: Mapping[str, Due]) -> dict[str, Due]:
    return {path: due for path, due in files.items() if due.lines}
