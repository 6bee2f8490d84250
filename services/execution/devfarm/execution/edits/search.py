"""Finds the one place in a file that a SEARCH block or a hunk means."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from devfarm.core.paths import language_of
from devfarm.execution.edits.indents import converted, indent_of, reindented, units
from devfarm.execution.edits.lines import Splice
from devfarm.execution.edits.losses import entries
from devfarm.execution.edits.refusal import UnusableReplyError

_SHOWN_LINES = 12
_DIVIDER = "======="
_INSIDE_WORD = re.compile(r"(?<=\w)[./-]?\w|(?<=\w[./-])\w")


def divided(lines: Sequence[str], old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """A ======= that follows the old lines in the file too is the file's own, and no divider."""
    body, text = [*old, _DIVIDER, *new], _joined(lines, str.strip)
    for end in range(len(body) - 1, len(old), -1):
        if body[end].rstrip() == _DIVIDER and _joined(body[:end], str.strip) in text:
            return body[:end], body[end + 1 :]
    return old, new


def locate(
    path: str, lines: Sequence[str], old: list[str], new: list[str], *, is_hunk: bool
) -> Splice:
    if not "".join(old).strip():
        _refuse_second_copy(path, lines, new)
        style = units(path, lines, new, widths=False)
        return Splice(len(lines), len(lines), [converted(line, *style) for line in new])
    for wanted, replacement in ((old, new), _without_margins(old, new)):
        for tidy in (str, str.rstrip, str.strip):
            if (start := _find_lines(path, lines, wanted, tidy)) is None:
                continue
            found = lines[start : start + len(wanted)]
            if is_hunk:
                _refuse_unsigned_context(path, found, wanted, replacement)
            # Old lines that were typed right show that the model knows the file's widths.
            is_off = tidy is str.strip
            likely = units(path, lines, replacement, widths=is_off and bool(language_of(path)))
            for style in (likely, ("", ""), units(path, lines, wanted, widths=True)):
                if (shifted := _shifted(found, wanted, replacement, style)) is not None:
                    return Splice(start, start + len(wanted), shifted)
    if not is_hunk and (splice := _within_line(path, lines, old, new)):
        return splice
    raise UnusableReplyError(
        f"The old lines are not in {path}. Copy them exactly. The nearest real lines are:\n"
        f"```\n{_nearest(lines, old)}\n```"
    )


def _refuse_second_copy(path: str, lines: Sequence[str], new: list[str]) -> None:
    """With no old lines, some models mean the file's end, and others all of the file."""
    start = [line for line in lines if line.strip()][:1]
    is_repeated = not set(entries(path, new)[:1]).isdisjoint(entries(path, lines))
    if is_repeated or (start and start == [line for line in new if line.strip()][:1]):
        raise UnusableReplyError(
            f"{path} has some of that already. Give the old lines, or write the whole file."
        )


def _refuse_unsigned_context(
    path: str, found: Sequence[str], old: list[str], new: list[str]
) -> None:
    """Only a removed line could show whether the added ones lack a column too."""
    short = [typed for typed, real in zip(old, found, strict=True) if real == f" {typed}"]
    if "".join(short).strip() and all(line in new for line in short):
        raise UnusableReplyError(
            f"In your diff of {path}, put one more space before each unchanged line."
        )


def _without_margins(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    def trimmed(lines: list[str]) -> list[str]:
        filled = [n for n, line in enumerate(lines) if line.strip()]
        return lines[filled[0] : filled[-1] + 1] if filled else []

    return trimmed(old), trimmed(new)


def _joined(lines: Sequence[str], tidy: Callable[[str], str]) -> str:
    return "\n".join(["", *map(tidy, lines), ""])


def _find_once(path: str, text: str, wanted: str) -> int | None:
    position = text.find(wanted)
    if position >= 0 and text.find(wanted, position + 1) >= 0:
        raise UnusableReplyError(
            f"The old lines occur more than once in {path}. Add the lines round them, "
            "so that only one place matches."
        )
    return position if position >= 0 else None


def _find_lines(
    path: str, lines: Sequence[str], wanted: Sequence[str], tidy: Callable[[str], str]
) -> int | None:
    text = _joined(lines, tidy)
    position = _find_once(path, text, _joined(wanted, tidy))
    return None if position is None else text.count("\n", 0, position)


def _shifted(
    found: Sequence[str], old: list[str], new: list[str], style: tuple[str, str]
) -> list[str] | None:
    """The new lines at the file's indent, or None if the old ones are not off by one amount."""
    rows = list(zip(old, found, strict=True))
    # A tab at the end may be an empty column, which the new line would lack.
    if any(r.endswith("\t") and r.strip() and t[-1:] != "\t" and t not in new for t, r in rows):
        return None
    # Lines that are only there for context stay as the file has them.
    as_in_file = {typed: real for typed, real in rows if real.strip()}
    pairs = [(converted(typed, *style), real) for typed, real in rows if real.strip()]
    indents = [*map(indent_of, min(pairs, key=lambda pair: len(indent_of(pair[0]))))]
    if any(reindented(typed, *indents).rstrip() != real.rstrip() for typed, real in pairs):
        return None
    return [as_in_file.get(line) or reindented(converted(line, *style), *indents) for line in new]


def _within_line(path: str, lines: Sequence[str], old: list[str], new: list[str]) -> Splice | None:
    if len(old) != 1 or len(new) > 1:
        return None
    text, wanted = "\n".join(lines), old[0].strip()
    if (position := _find_once(path, text, wanted)) is None:
        return None
    end = position + len(wanted)
    # "x = 1" is not in "max = 10", nor in "x = 1.5".
    if not new or any(_INSIDE_WORD.match(text, edge) for edge in (position, end)):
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
