"""Finds the one place in a file that a SEARCH block means."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from devfarm.execution.edits.lines import Splice, indent_of, reindented
from devfarm.execution.edits.refusal import UnusableReplyError

_SHOWN_LINES = 12


def locate(path: str, lines: Sequence[str], old: list[str], new: list[str]) -> Splice:
    if not "".join(old).strip():
        return Splice(len(lines), len(lines), new)
    for wanted, replacement in ((old, new), _without_margins(old, new)):
        for tidy in (str, str.rstrip, str.strip):
            start = _find_lines(path, lines, wanted, tidy)
            if start is None:
                continue
            found = lines[start : start + len(wanted)]
            if (shifted := _shifted(found, wanted, replacement)) is not None:
                return Splice(start, start + len(wanted), shifted)
    if splice := _within_line(path, lines, old, new):
        return splice
    raise UnusableReplyError(
        f"The SEARCH lines are not in {path}. Copy them exactly. The nearest real lines are:\n"
        f"```\n{_nearest(lines, old)}\n```"
    )


def _without_margins(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    def trimmed(lines: list[str]) -> list[str]:
        filled = [n for n, line in enumerate(lines) if line.strip()]
        return lines[filled[0] : filled[-1] + 1] if filled else []

    return trimmed(old), trimmed(new)


def _find_once(path: str, text: str, wanted: str) -> int | None:
    position = text.find(wanted)
    if position >= 0 and text.find(wanted, position + 1) >= 0:
        raise UnusableReplyError(
            f"The SEARCH lines occur more than once in {path}. Add the lines round them, "
            "so that only one place matches."
        )
    return position if position >= 0 else None


def _find_lines(
    path: str, lines: Sequence[str], wanted: Sequence[str], tidy: Callable[[str], str]
) -> int | None:
    text = "\n".join(["", *map(tidy, lines), ""])
    position = _find_once(path, text, "\n".join(["", *map(tidy, wanted), ""]))
    return None if position is None else text.count("\n", 0, position)


def _shifted(found: Sequence[str], old: list[str], new: list[str]) -> list[str] | None:
    """The new lines at the file's indent, or None if the old ones are not off by one amount."""
    pairs = [(typed, real) for typed, real in zip(old, found, strict=True) if real.strip()]
    typed_indent, real_indent = map(indent_of, min(pairs, key=lambda p: len(indent_of(p[0]))))
    for typed, real in pairs:
        if reindented(typed, typed_indent, real_indent).rstrip() != real.rstrip():
            return None
    # Lines that are only there for context keep their trailing spaces.
    as_in_file = dict(pairs) if list(found) != old else {}
    return [as_in_file.get(line) or reindented(line, typed_indent, real_indent) for line in new]


def _within_line(path: str, lines: Sequence[str], old: list[str], new: list[str]) -> Splice | None:
    if len(old) != 1 or len(new) > 1:
        return None
    text, wanted = "\n".join(lines), old[0].strip()
    if (position := _find_once(path, text, wanted)) is None:
        return None
    end = position + len(wanted)
    # "x = 1" is not in "max = 10".
    if any(re.fullmatch(r"\w\w", text[max(0, n - 1) : n + 1]) for n in (position, end)):
        return None
    number = text.count("\n", 0, position)
    return Splice(number, number + 1, [lines[number].replace(wanted, "".join(new).strip())])


def _nearest(lines: Sequence[str], old: Sequence[str]) -> str:
    """Each word that the two share votes for where the block starts; rare words count most."""
    offsets: dict[str, int] = {}
    for offset, line in enumerate(old):
        for word in re.findall(r"\w+", line):
            offsets.setdefault(word, offset)
    shared = [
        (number, word)
        for number, line in enumerate(lines)
        for word in dict.fromkeys(re.findall(r"\w+", line))
        if word in offsets
    ]
    uses = Counter(word for _, word in shared)
    votes: dict[int, float] = {}
    for number, word in shared:
        start = max(0, number - offsets[word])
        votes[start] = votes.get(start, 0) + 1 / uses[word]
    start = max(0, max(votes, key=votes.__getitem__, default=0) - 1)
    return "\n".join(line[:200] for line in lines[start : start + min(len(old) + 2, _SHOWN_LINES)])
