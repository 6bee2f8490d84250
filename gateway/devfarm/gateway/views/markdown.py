"""Puts text from specs and models into Markdown, where it must stay text."""

import re

from devfarm.core.text import one_line
from devfarm.gateway.views.terminal import harmless


def table_row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def code_span(text: str) -> str:
    """In a code span, a link or a tag in the text stays text."""
    text = harmless(one_line(text, 500))
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{ticks} {text} {ticks}" if text else ""
