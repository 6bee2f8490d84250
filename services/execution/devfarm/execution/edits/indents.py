"""Brings lines that a model typed to the indentation of the file that they go into."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from devfarm.core.paths import language_of

_UNITS = ("\t", "  ", "   ", "    ")


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def reindented(line: str, old: str, new: str) -> str:
    if not line.strip():
        return line
    if line.startswith(old):
        return new + line[len(old) :]
    # The line lies further left than the one that the indents were taken from.
    return new[: max(0, len(new) - len(old) + len(indent_of(line)))] + line.lstrip()


def _steps(lines: Sequence[str]) -> Counter[str]:
    indents = pairwise(indent_of(line) for line in lines if line.strip())
    steps = (after.removeprefix(before) for before, after in indents if after.startswith(before))
    return Counter(step for step in steps if step in _UNITS)


def units(path: str, own: Sequence[str], typed: Sequence[str], *, widths: bool) -> tuple[str, str]:
    """One level as it was typed and as the file has it. They are equal if nothing is to change."""
    own_steps, steps = _steps(own), _steps(typed) or _steps(["top", *typed])
    if not own_steps or path.endswith((".md", ".rst", ".txt", ".tsv")):
        return "", ""
    real, unit = own_steps.most_common(1)[0][0], max(steps, key=steps.__getitem__, default="    ")
    has_tabs = any(line.startswith("\t") for line in typed)
    if real == "\t":
        differs = not has_tabs
    elif has_tabs:
        # Tabs have a meaning in a Makefile and in a shell's here-document.
        is_plain = language_of(path) not in ("", "shell") or path.endswith((".yml", ".yaml"))
        unit, differs = "\t", is_plain and "\t" not in own_steps
    else:
        differs = widths and real not in steps
    return (unit, real) if differs else ("", "")


def converted(line: str, typed: str, real: str) -> str:
    levels = 0
    while typed and line.strip() and line.startswith(typed, levels * len(typed)):
        levels += 1
    return real * levels + line[levels * len(typed) :]
