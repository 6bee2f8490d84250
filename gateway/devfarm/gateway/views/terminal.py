"""Everything that is printed goes through here, so that text stays text.

Specs, paths and models' words may hold escape codes or Rich markup; neither takes effect.
Rich is slow to load, so a plain line into a pipe does without it.
"""

import functools
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.console
    import rich.text

# Pieces of text, each with its style. That of the first lies under them all.
Text = list[tuple[str, str]]

OUT, ERR = 1, 2

# Control characters but for tab and line feed, lone surrogates, and those that reorder text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@functools.cache
def console(stream: int) -> "rich.console.Console":
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=stream == ERR)


def is_terminal(stream: int) -> bool:
    may_be = os.isatty(stream) or any(map(os.environ.get, ("FORCE_COLOR", "TTY_COMPATIBLE")))
    return may_be and console(stream).is_terminal


def harmless(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def plain(text: Text | str, style: str = "") -> Text:
    return [(harmless(text), style)] if isinstance(text, str) else text


def styled(text: Text | str) -> "rich.text.Text":
    from rich.text import Text

    first, *rest = (Text(*piece) for piece in plain(text))
    return sum(rest, first)


def say(text: Text | str = "", style: str = "", stream: int = OUT) -> None:
    line = "".join(piece for piece, _ in plain(text))
    if is_terminal(stream) or "\t" in line:
        console(stream).print(styled(plain(text, style)))
    elif file := sys.stderr if stream == ERR else sys.stdout:
        print(f"{line}\n", end="", file=file, flush=True)


def note(text: Text | str, style: str = "") -> None:
    say(text, style, ERR)


def say_rows(rows: Sequence[tuple[str, Text | str]]) -> None:
    """Labelled values. A long one is never folded, so that it can be copied."""
    width = max(len(label) for label, _ in rows) + 2
    for label, value in rows:
        say(plain(label.ljust(width), "dim") + plain(value))


def say_table(headings: list[str], rows: Iterable[Sequence[Text | str]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*headings, box=None, pad_edge=False, header_style="dim")
    for row in rows:
        table.add_row(*map(styled, row))
    # Into a pipe, nothing is cut to the width of a terminal that is not there.
    drawing = console(OUT) if is_terminal(OUT) else Console(width=1000)
    with drawing.capture() as captured:
        drawing.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)
