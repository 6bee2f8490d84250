"""Reads the names that a task's interface declares."""

import re
from keyword import iskeyword

_HEADER = re.compile(
    r"\s*(?:(?:export|default|async|def|class|function|const|let|var)\s+)*([\w.]+)"
)


def declared_name(signature: str) -> str:
    """`add` for "def add(a, b)", and `Stack.push` for a method. Empty if there is none."""
    header = _HEADER.match(signature)
    parts = header[1].split(".") if header else [""]
    return ".".join(parts) if all(p.isidentifier() and not iskeyword(p) for p in parts) else ""
