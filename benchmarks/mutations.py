"""Small slips in source code of any language: one operator or constant in the place of another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, String

_OPPOSITES = [
    (" == ", " != "),
    (" === ", " !== "),
    (" < ", " <= "),
    (" > ", " >= "),
    (" + ", " - "),
    (" += ", " -= "),
    (" and ", " or "),
    (" && ", " || "),
    (" is None", " is not None"),
    ("True", "False"),
    ("true", "false"),
    ("0", "1"),
]
_SWAPS = dict(_OPPOSITES) | {second: first for first, second in _OPPOSITES}
_SWAPPABLE = re.compile(
    "|".join(
        rf"(?<![\w.]){text}(?![\w.])" if text.isalnum() else re.escape(text) for text in _SWAPS
    )
)


@dataclass(frozen=True)
class Mutation:
    path: str
    line: int
    offset: int
    old: str

    def applied_to(self, source: str) -> str:
        return source[: self.offset] + _SWAPS[self.old] + source[self.offset + len(self.old) :]

    def __str__(self) -> str:
        return f"{self.path}:{self.line} `{self.old.strip()}` to `{_SWAPS[self.old].strip()}`"


def mutations_of(path: str, source: str) -> Iterator[Mutation]:
    """Never of a test: doctests lie in strings and comments, and Rust's tests end the file."""
    code = list(source.partition("#[cfg(test)]")[0])
    for start, kind, text in get_lexer_for_filename(path).get_tokens_unprocessed("".join(code)):
        if kind in String or kind in Comment:
            code[start : start + len(text)] = "_" * len(text)
    for found in _SWAPPABLE.finditer("".join(code)):
        yield Mutation(path, source.count("\n", 0, found.start()) + 1, found.start(), found[0])
