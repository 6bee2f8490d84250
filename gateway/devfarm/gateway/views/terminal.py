"""Everything that is printed goes through here, so that text stays text.

Specs, paths and models' words may hold escape codes or Rich markup; neither takes effect.
"""

import re

from rich.console import Console
from rich.table import Table
from rich.text import Text

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

# Control characters but for tab and line feed, lone surrogates, and those that reorder text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def plain(text: object, style: str = "") -> Text:
    return Text(harmless(str(text)), style)


def say(text: object = "", style: str = "") -> None:
    out.print(plain(text, style))


def note(text: object, style: str = "") -> None:
    err.print(plain(text, style))


def say_rows(rows: list[tuple[str, Text | str]]) -> None:
    """Labelled values. A long one is never folded, so that it can be copied."""
    width = max(len(label) for label, _ in rows) + 2
    for label, value in rows:
        out.print(
            plain(label.ljust(width), "dim") + (value if isinstance(value, Text) else plain(value))
        )


def say_table(headings: list[str], rows: list[list[Text | str]]) -> None:
    table = Table(*headings, box=None, pad_edge=False, header_style="dim")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    # Into a pipe, nothing is cut to the width of a terminal that is not there.
    console = out if out.is_terminal else Console(width=1000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)
