"""The words and figures in which runs are shown, as plain text and as Markdown."""

import re
from collections.abc import Iterable

from devfarm.core.text import counted, one_line
from devfarm.gateway.views.terminal import harmless
from devfarm.v1.layer_pb2 import Usage
from devfarm.v1.verdict_pb2 import UnreachedLines


def cost(usage: Usage) -> str:
    if not usage.HasField("cost_usd"):
        return "unknown"
    return f"${usage.cost_usd:.4f}" if 0 < usage.cost_usd < 1 else f"${usage.cost_usd:.2f}"


def spent(seconds: float, usage: Usage) -> str:
    tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    calls = [counted(usage.calls, "model call"), tokens] if usage.calls else []
    return ", ".join([f"{seconds:.1f} s", *calls])


def line_ranges(unreached: UnreachedLines) -> str:
    spans: list[list[int]] = []
    for line in unreached.lines:
        if spans and spans[-1][-1] == line - 1:
            spans[-1][1:] = [line]
        else:
            spans.append([line])
    return f"{unreached.path}:" + ",".join("-".join(map(str, span)) for span in spans)


def table(headings: list[str], rows: Iterable[Iterable[str]]) -> str:
    first, *rest = (
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
        for row in (headings, *rows)
    )
    return "\n".join([first, "|---" * len(headings) + "|", *rest])


def code_span(text: str) -> str:
    """In a code span, a link or a tag in the text stays text."""
    text = harmless(one_line(text, 500))
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{ticks} {text} {ticks}" if text else ""
