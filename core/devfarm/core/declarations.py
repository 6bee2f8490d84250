"""Reads the names that a task's interface declares."""

import re

_HEADER = re.compile(
    r"\s*(?:(?:export|default|async|def|class|function|const|let|var)\s+)*([\w.]+)"
)


def declared_name(signature: str) -> str:
    """`add` for "def add(a, b)", and `Stack.push` for a method. Empty if there is none."""
    header = _HEADER.match(signature)
    return header[1] if header and all(map(str.isidentifier, header[1].split("."))) else ""
