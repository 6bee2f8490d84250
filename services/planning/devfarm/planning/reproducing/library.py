"""The base with its tests, as a check writer reads it."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from itertools import islice

from devfarm.core.context.excerpts import excerpt
from devfarm.core.context.topic import OUTRIGHT, Topic, rarities, weight
from devfarm.core.models import estimate_tokens
from devfarm.core.paths import language_of
from devfarm.core.tasks import paths_of
from devfarm.core.templates import fenced
from devfarm.core.text import clipped, counted
from devfarm.core.trees import Trees
from devfarm.core.trees.conventions import has_test_name, looks_like_test
from devfarm.planning.mapping.maps import render_map
from devfarm.planning.mapping.ranking import MAX_FILE_BYTES, rank_files, symbol_cache
from devfarm.v1.planning_pb2 import WriteChecksRequest

_SOURCES_SHOWN = 3
_FILES_FOUND, _LINES_FOUND = 60, 5
_LINES = re.compile(r"(.*?)(?::(\d{1,9})(?:-(\d{1,9}))?)?")
_TEST_MARKS = re.compile(r"^test[_-]|([_.-](test|spec))?\.\w+$")
# An excerpt names every definition, but the name of a test alone shows nothing.
_BARE_TESTS = re.compile(
    r"(?m)^(# \[lines \d+)-\d+ not shown\]\n(?: *def test.*\n# \[lines \d+-(\d+) not shown\]\n)+"
)
# Those that pytest loads for a check, which lies in the root or in one of these folders.
_FIXTURES = ("tests/conftest.py", "test/conftest.py", "conftest.py")


class Library:
    def __init__(self, trees: Trees, tree: str) -> None:
        self._trees, self._tree = trees, tree

    def opening(self, request: WriteChecksRequest, budget: int) -> list[str]:
        """A map, the code that the task is about, the nearest test and its fixtures."""
        task, present = request.task, self._readable(self._trees.entries(self._tree))
        text = "\n".join([task.description, *request.sealed_criteria])
        ranked = rank_files(self._trees, self._tree, text, symbol_cache())
        relevant = [f.path for f in ranked if f.relevant and language_of(f.path)]
        likely = dict.fromkeys([*paths_of(task), *relevant, *task.context_files])
        sources = [p for p in likely if p in present and not looks_like_test(p)][:_SOURCES_SHOWN]
        shares = dict.fromkeys(filter(present.__contains__, _FIXTURES), 1)
        shares |= dict.fromkeys(self._nearest_test(present, sources, text), 3)
        shares |= {path: 2 if rank else 5 for rank, path in enumerate(sources)}

        outline = render_map(ranked, budget // 6)
        parts = {"": f"Some of its files:\n\n{fenced(outline)}" if outline else ""}
        budget -= estimate_tokens(parts[""]) + 16
        # The shortest first, so that what they do not need goes to the others.
        for path in sorted(shares, key=lambda each: present[each] / shares[each]):
            allowed = budget * shares[path] // sum(n for p, n in shares.items() if p not in parts)
            parts[path] = self._shown(path, text, allowed)
            budget -= estimate_tokens(parts[path]) + 2
        return list(filter(None, (parts[path] for path in ["", *reversed(shares)])))

    def answers(self, reads: Sequence[str], searches: Sequence[str], budget: int) -> list[str]:
        each = budget // max(len(reads) + len(searches), 1)
        return [*(self._read(r, each) for r in reads), *(self._search(s, each) for s in searches)]

    def _readable(self, paths: Iterable[str]) -> dict[str, int]:
        """With their sizes."""
        entries = self._trees.entries(self._tree)
        files = ((p, entries[p]) for p in paths if p in entries and p.isprintable())
        return {
            p: entry.size for p, entry in files if entry.is_file and entry.size < MAX_FILE_BYTES
        }

    def _nearest_test(self, paths: Iterable[str], sources: Sequence[str], text: str) -> list[str]:
        tests = [
            path
            for path in paths
            if looks_like_test(path) and language_of(path)
            if not path.endswith(("conftest.py", "__init__.py"))
        ]
        topic, first = Topic(text), "".join(sources[:1])
        module = posixpath.splitext(first)[0].removesuffix("/__init__")
        named = (name for name, plainness in topic.names.items() if plainness == OUTRIGHT)
        subjects = {posixpath.basename(module).strip("_"), *named}
        contents = self._trees.read(self._tree, tests)
        terms = {path: topic.terms_in(content) for path, content in contents.items()}
        rarity = rarities(terms.values())

        def nearness(path: str) -> tuple[bool, bool, float]:
            subject = _TEST_MARKS.sub("", posixpath.basename(path))
            size = (1 + len(contents[path]) / 40_000) ** 0.5
            shared = posixpath.commonpath([path, first]).count("/") if first else 0
            return (
                subject in subjects,
                has_test_name(path),
                (1 + shared) * weight(terms[path], rarity) / size,
            )

        return sorted(tests, key=nearness)[-1:]

    def _shown(self, path: str, text: str, budget: int) -> str:
        budget -= estimate_tokens(path) + 24
        part = excerpt(path, self._trees.text(self._tree, path), text, budget)
        if not part:
            return self._read(path, budget)
        return f"`{path}`:\n\n" + fenced(_BARE_TESTS.sub(r"\1-\2 not shown]\n", part))

    def _read(self, wish: str, budget: int) -> str:
        asked = _LINES.fullmatch(wish.strip("`"))
        assert asked is not None
        path = posixpath.normpath(asked[1])
        if not self._readable([path]):
            return self._instead_of(path, budget)
        lines = self._trees.text(self._tree, path).removesuffix("\n").split("\n")
        first = max(int(asked[2] or 1), 1)
        wanted = lines[first - 1 : int(asked[3] or len(lines))]
        if not (shown := _fitting(wanted, budget - 24 - estimate_tokens(path))):
            return f"`{path}` has {counted(len(lines), 'line')}, of which none can be shown here."
        span = f"lines {first}-{first + len(shown) - 1} of {len(lines)}"
        return f"`{path}`, {span}:\n\n" + fenced("\n".join(shown))

    def _instead_of(self, path: str, budget: int) -> str:
        paths, folder = self._trees.entries(self._tree), "" if path == "." else f"{path}/"
        inside = (p.removeprefix(folder).partition("/") for p in paths if p.startswith(folder))
        if names := list(dict.fromkeys(name + slash for name, slash, _ in inside)):
            return _listing(f"The folder `{path}`", names, budget)
        name = posixpath.basename(path)
        alike = [each for each in paths if posixpath.basename(each) == name and each != path]
        absent = f"There is no file `{clipped(path, 200)}` to read."
        return _listing(f"{absent} Others of that name", alike, budget) if alike else absent

    def _search(self, text: str, budget: int) -> str:
        found = self._trees.containing(self._tree, text, []) if text.isprintable() else []
        paths = sorted(
            self._readable(found), key=lambda p: (not language_of(p), looks_like_test(p))
        )
        hits: list[str] = []
        for path, content in self._trees.read(self._tree, paths[:_FILES_FOUND]).items():
            lines = enumerate(content.decode(errors="replace").split("\n"), 1)
            own = (f"{path}:{n}: {clipped(line.strip(), 160)}" for n, line in lines if text in line)
            hits += islice(own, max(_LINES_FOUND, _FILES_FOUND // len(paths)))
        heading = f"`{clipped(text, 200)}` is in {counted(len(paths), 'file')}"
        return _listing(heading, hits, budget) if hits else f"{heading}."


def _listing(heading: str, lines: Sequence[str], budget: int) -> str:
    shown = _fitting(lines, budget - 24 - estimate_tokens(heading))
    more = [f"… and {len(lines) - len(shown)} more"] * (len(shown) < len(lines))
    return f"{heading}:\n\n" + fenced("\n".join([*shown, *more]))


def _fitting(lines: Sequence[str], budget: int) -> Sequence[str]:
    for count, line in enumerate(lines):
        if (budget := budget - estimate_tokens(f"\n{line}")) < 0:
            return lines[:count]
    return lines
