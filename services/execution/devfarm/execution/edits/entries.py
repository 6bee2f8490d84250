"""Notices what a file that is not Python would lose by being written out again from memory."""

import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from devfarm.core.paths import language_of
from devfarm.execution.edits.losses import Removals
from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError


def refuse_lost_lines(path: str, old: Sequence[str], new: Sequence[str]) -> None:
    """For a file that the worker was not shown, and may have taken for a new one."""
    kept = {line.strip() for line in new}
    if any(line.strip() and line.strip() not in kept for line in old):
        raise UnusableReplyError(
            f"{path} exists already, and your version would lose what is in it. Leave it alone."
        )


def refuse_lost_entries(
    path: str, old: Sequence[str], new: Sequence[str], removals: Removals
) -> None:
    after = set(_entries(path, new))
    lost = [each for each in _entries(path, old) if not (each in after or removals.include(each))]
    if lost:
        raise UnusableReplyError(
            f"Your {path} loses {', '.join(each[:80] for each in dict.fromkeys(lost[:8]))}. "
            f"Keep all that the file has now. {USE_REPLACEMENTS}"
        )


def _entries(path: str, lines: Sequence[str]) -> list[str]:
    """Its keys, packages, patterns, headings or top-level calls, by the kind of file."""
    name, text = PurePosixPath(path).name, "\n".join(lines)
    if name.endswith((".json", ".toml")):
        try:
            return list(_keys(json.loads(text) if name.endswith(".json") else tomllib.loads(text)))
        except (ValueError, RecursionError):
            return []
    if re.fullmatch(r"(requirements|constraints).*\.(txt|in)", name):
        return re.findall(r"(?m)^\w[\w.-]*", text.lower())
    if re.fullmatch(r"\.\w+ignore", name):
        return re.findall(r"(?m)^[^#\s]\S*", text)
    if name.endswith(".md"):
        return re.findall(r"(?m)^#{2,6} +(.*\S)", text)
    # Such as app.listen and app.get('/users'.
    if language_of(path) in ("javascript", "typescript"):
        return re.findall(
            r"(?m)^(?!console\.)[\w$]+\.[\w$.]+(?=\()(?:\('/[^'\n]*')?", text.replace('"', "'")
        )
    return []


def _keys(value: object, prefix: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{prefix}{key}"
            yield from _keys(inner, f"{prefix}{key}.")
