"""Changes lines of a file and leaves every other byte as it was."""

import codecs
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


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
    def __init__(self, content: bytes) -> None:
        self._bom = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
        self._raw = content.removeprefix(self._bom).splitlines(keepends=True)
        # As a model is shown them: with no line ends, and U+FFFD for what is not UTF-8.
        self.lines = [line.rstrip(b"\r\n").decode(errors="replace") for line in self._raw]
        endings = Counter(filter(None, map(_ending, self._raw)))
        self._usual_ending = endings.most_common(1)[0][0] if endings else b"\n"
        self._ends_open = bool(self._raw) and not _ending(self._raw[-1])
        if self._ends_open:
            self._raw[-1] += self._usual_ending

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
        middle = [
            known[line].popleft() if known[line] else line.encode() + ending for line in lines
        ]
        return [*self._raw[splice.start : start], *middle, *self._raw[end : splice.end]]


def _ending(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def reindented(line: str, old: str, new: str) -> str:
    if not line.strip():
        return line
    if line.startswith(old):
        return new + line[len(old) :]
    # The line lies further left than the one that the indents were taken from.
    return new[: max(0, len(new) - len(old) + len(indent_of(line)))] + line.lstrip()
