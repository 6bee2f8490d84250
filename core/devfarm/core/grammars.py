"""Parses source files. Tree-sitter is loaded with the first file."""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING

from devfarm.core.paths import language_of
from devfarm.core.text import one_line

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_WHEELS = {
    "python": ("tree_sitter_python", "language"),
    "javascript": ("tree_sitter_javascript", "language"),
    "typescript": ("tree_sitter_typescript", "language_typescript"),
    "tsx": ("tree_sitter_typescript", "language_tsx"),
}
# Only their tests are read.
_MORE_WHEELS = {"go": ("tree_sitter_go", "language"), "rust": ("tree_sitter_rust", "language")}


def grammar_of(path: str) -> str:
    """Empty for a file that cannot be parsed."""
    name = "tsx" if path.endswith(".tsx") else language_of(path)
    return name if name in _WHEELS else ""


@functools.cache
def load(grammar: str) -> Language:
    from tree_sitter import Language

    module, function = (_WHEELS | _MORE_WHEELS)[grammar]
    return Language(getattr(importlib.import_module(module), function)())


def parse(grammar: str, source: bytes) -> Node:
    from tree_sitter import Parser

    return Parser(load(grammar)).parse(source).root_node


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def syntax_error(path: str, source: bytes) -> str | None:
    """The first error in a JavaScript or TypeScript file."""
    grammar = grammar_of(path)
    if grammar in ("", "python"):
        return None
    node = parse(grammar, source)
    if not node.has_error:
        return None
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    line = node.start_point[0] + 1
    if node.is_missing:
        return f"line {line}: missing {node.type}"
    return f"line {line}: invalid syntax at `{one_line(text_of(node), 60)}`"
