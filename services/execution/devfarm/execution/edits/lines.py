"""Changes lines of a file and leaves every other byte as it was."""

import codecs
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from devfarm.execution.edits.refusal import UnusableReplyError

_UNREADABLE = "\ufffd"
# As Python and XML declare it, on one of the first two lines.
_OTHER_ENCODING = re.compile(rb"""(?i)(?:.*\n)?(?:#|<\?xml).*coding[:=][ "']*+(?!utf[-_]?8)\w""")
_ENDING = re.compile(rb"\r\n?|\n")
_WORD = re.compile(rb"[\w\x80-\xff]+")


@dataclass(frozen=True)
class Splice:
    """Puts `lines` in place of the lines from `start` up to `end`, counted from 0."""

    start: int
    end: int
    lines: Sequence[str]


def split_lines(text: str) -> list[str]:
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    return lines if lines[-1] else lines[:-1]


class LinedFile:
    def __init__(self, path: str, content: bytes) -> None:
        self._path, self._is_utf8 = path, content.decode(errors="replace").encode() == content
        self._is_utf8 &= not (_OTHER_ENCODING.match(content) and content.isascii())
        self._bom = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
        self._raw = content.removeprefix(self._bom).splitlines(keepends=True)
        # As a model is shown them: with no line ends, and U+FFFD for what is not UTF-8.
        self.lines = [line.rstrip(b"\r\n").decode(errors="replace") for line in self._raw]
        endings = Counter(_ENDING.findall(content))
        self._usual_ending = endings.most_common(1)[0][0] if endings else b"\n"
        self._ends_open = bool(self._raw) and not _ending(self._raw[-1])
        if self._ends_open:
            self._raw[-1] += self._usual_ending

    def as_shown(self, text: str) -> list[str]:
        """In a file that is not UTF-8, an accent that a model types can only be one it has."""
        if not self._is_utf8:
            readable = set("".join(self.lines))
            text = "".join(c if c.isascii() or c in readable else _UNREADABLE for c in text)
        return split_lines(text)

    def spliced(self, splices: Iterable[Splice]) -> bytes:
        result: list[bytes] = []
        position = 0
        for splice in sorted(splices, key=lambda splice: (splice.start, splice.end)):
            result += self._raw[position : splice.start]
            result += self._encoded(splice)
            position = max(position, splice.end)
        result += self._raw[position:]
        if self._ends_open and result:
            result[-1] = result[-1].rstrip(b"\r\n")
        return self._bom + b"".join(result)

    def _encoded(self, splice: Splice) -> list[bytes]:
        """Lines that were there before keep their own bytes."""
        start, end, lines = splice.start, splice.end, deque(splice.lines)
        while lines and start < end and lines[0] == self.lines[start]:
            lines.popleft()
            start += 1
        while lines and start < end and lines[-1] == self.lines[end - 1]:
            lines.pop()
            end -= 1
        known: defaultdict[str, deque[bytes]] = defaultdict(deque)
        for index in range(start, end):
            known[self.lines[index]].append(self._raw[index])
        ending = _ending(self._raw[start]) if start < end else self._usual_ending
        kept = [known[line].popleft() if known[line] else None for line in lines]
        fresh = [line.encode() + ending for line, raw in zip(lines, kept, strict=True) if not raw]
        if fresh and not self._is_utf8:
            fresh = self._restored(fresh, b"".join(raw for left in known.values() for raw in left))
        middle = [raw or fresh.pop(0) for raw in kept]
        return [*self._raw[splice.start : start], *middle, *self._raw[end : splice.end]]

    def _restored(self, fresh: list[bytes], replaced: bytes) -> list[bytes]:
        """Each word that could not be read gets its own bytes back."""
        mark = _UNREADABLE.encode()
        shown = [(word.decode(errors="replace").encode(), word) for word in _WORD.findall(replaced)]
        odd = [pair for pair in shown if mark in pair[0]]
        if [w for w in _WORD.findall(b"".join(fresh)) if mark in w] != [pair[0] for pair in odd]:
            raise UnusableReplyError(
                f"{self._path} is not UTF-8. Keep each word that has {_UNREADABLE} in it as it "
                "is, and add only ASCII."
            )
        return [_WORD.sub(lambda w: odd.pop(0)[1] if mark in w[0] else w[0], x) for x in fresh]


def _ending(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]
