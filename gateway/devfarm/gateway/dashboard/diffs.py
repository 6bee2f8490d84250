"""A unified diff as numbered lines, each highlighted in its file's language."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import find_lexer_class_for_filename

from devfarm.core.text import clipped
from devfarm.gateway.views.terminal import harmless

MOST_LINES = 20_000
# A lexer can take very long over a minified file.
_LONGEST_HIGHLIGHTED_LINE = 1000
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_NAMED = re.compile(r"(?:diff --git a/.* b/|\+\+\+ b/|rename to )(.*?)\t?", re.DOTALL)
_REMARK = re.compile("new file|deleted file|new mode|rename from|GIT binary patch")

_lexer_of = functools.lru_cache(find_lexer_class_for_filename)


class Line(NamedTuple):
    kind: str  # added, removed, kept or note
    old: int | None
    new: int | None
    code: Markup


@dataclass
class File:
    path: str = ""
    remarks: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)

    def count(self, kind: str) -> int:
        return sum(line.kind == kind for line in self.lines)


class Diff(NamedTuple):
    files: list[File]
    lines_left_out: int


def highlighted(patch: str) -> Diff:
    everything = patch.removesuffix("\n").split("\n")
    lines = (harmless(line.removesuffix("\r")) for line in everything[:MOST_LINES])
    files: list[File] = []
    for line in lines:
        # Only git opens a file with a line of its own.
        if line.startswith("diff ") or (line.startswith("--- ") and (not files or files[-1].lines)):
            files.append(File())
        if hunk := _HUNK.match(line):
            files[-1].lines += [_note(line), *_hunk_lines(files[-1].path, hunk, lines)]
        elif named := _NAMED.fullmatch(_unquoted(line)):
            files[-1].path = named[1]
        elif line.startswith("\\"):
            files[-1].lines.append(_note(line))
        elif _REMARK.match(line):
            files[-1].remarks.append(clipped(_unquoted(line).removesuffix(" mode 100644")))
    return Diff(files, max(len(everything) - MOST_LINES, 0))


def _unquoted(header: str) -> str:
    """Git writes the bytes of a name that is not plain ASCII as a C string."""

    def name(quoted: re.Match[str]) -> str:
        one_for_each_byte = quoted[1].encode().decode("unicode_escape")
        return one_for_each_byte.encode("latin-1", "backslashreplace").decode(errors="replace")

    return _QUOTED.sub(name, header)


def _hunk_lines(path: str, hunk: re.Match[str], rest: Iterator[str]) -> Iterator[Line]:
    """By the header's counts, since a removed line may look like the start of a file."""
    body, old, new = [], [], []
    for line in rest:
        body.append(line)
        if line.startswith((" ", "-")):
            old.append(line[1:])
        if line.startswith((" ", "+")):
            new.append(line[1:])
        if len(old) >= int(hunk[2] or 1) and len(new) >= int(hunk[4] or 1):
            break
    olds = zip(count(int(hunk[1])), _coloured(path, old), strict=False)
    news = zip(count(int(hunk[3])), _coloured(path, new), strict=False)
    for line in body:
        if line.startswith("-"):
            number, code = next(olds)
            yield Line("removed", number, None, code)
        elif line.startswith("+"):
            yield Line("added", None, *next(news))
        elif line.startswith(" "):
            yield Line("kept", next(olds)[0], *next(news))
        else:
            yield _note(line)


def _coloured(path: str, lines: list[str]) -> list[Markup]:
    lexer = _lexer_of(path)
    if not lexer or any(len(line) > _LONGEST_HIGHLIGHTED_LINE for line in lines):
        return list(map(escape, lines))
    source = "".join(f"{line}\n" for line in lines)
    html = highlight(source, lexer(stripnl=False), HtmlFormatter(nowrap=True))
    return list(map(Markup, html.split("\n")))


def _note(text: str) -> Line:
    return Line("note", None, None, escape(text))
