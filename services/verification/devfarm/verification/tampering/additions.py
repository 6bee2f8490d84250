"""Tells tests that were only added to from changed ones, in JavaScript, TypeScript, Go and Rust."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from devfarm.core.grammars import grammar_of, parse, text_of
from devfarm.core.paths import language_of

if TYPE_CHECKING:
    from tree_sitter import Node

_IMPORTS = (
    *("import_statement", "import_specifier", "shorthand_property_identifier_pattern"),
    *("use_declaration", "import_declaration"),
)
_DEFINITIONS = (
    *("function_declaration", "lexical_declaration", "type_declaration"),
    *("function_item", "mod_item"),
)
_TEST_OR_ASSERTION = re.compile(
    r"(await )?(it|test|describe|suite|context|expect|assert\w*)\s*[.(!]"
)
_MEDDLES = re.compile(r"\.only\b|\bonly\s*:|\b(jest|vi)\.(do)?[mM]ock\(|func (TestMain|init)\(")
_NAME = re.compile(r"""(?:it|test|describe|suite)\(\s*(['"`])(.*?)\1|(?:\w+ )+()(\w+)""")
_DOC_COMMENT = re.compile(r"(?m)^\s*//[/!] ?(.*)")
_DOC_EXAMPLE = re.compile(r"(?ms)^```.*?^```")


class _Part(NamedTuple):
    node: Node
    # Rust's, which stand beside their item.
    attributes: str


def can_read(path: str) -> bool:
    return language_of(path) in ("javascript", "typescript", "go", "rust")


def only_adds_tests(path: str, old: bytes, new: bytes, retired: Collection[str]) -> bool:
    before, after = _parsed(path, old), _parsed(path, new)
    return not after.has_error and _Reader(text_of(before), retired).keeps(before, after)


def keeps_inline_tests(path: str, old: bytes, new: bytes, retired: Collection[str]) -> bool:
    """For source with tests in it: Rust's `#[test]` and doctests, and Vitest's."""
    before, after = _parsed(path, old), _parsed(path, new)
    if language_of(path) == "rust" and not _doc_examples(before) <= _doc_examples(after):
        return False
    reader = _Reader(text_of(before), retired)
    return reader.keeps_all(list(_inline_tests(before)), list(_inline_tests(after)))


@dataclass(frozen=True)
class _Reader:
    old_text: str
    retired: Collection[str]

    def keeps(self, old: Node, new: Node) -> bool:
        if text_of(old) == text_of(new):
            return True
        if old.type != new.type or not old.children or "string" in old.type:
            return False
        return self.keeps_all(list(_parts(old)), list(_parts(new)))

    def keeps_all(self, old: list[_Part], new: list[_Part]) -> bool:
        awaited = [part for part in old if not self._may_go(part.node)]
        for part in (each for each in new if not self._may_go(each.node)):
            is_same = awaited and awaited[0].attributes == part.attributes
            if is_same and self.keeps(awaited[0].node, part.node):
                awaited.pop(0)
            elif not self._is_harmless(part.node):
                return False
        return not awaited

    def _may_go(self, node: Node) -> bool:
        # Go refuses an import that is not used, and regroups them as they come and go.
        is_layout = node.type in ("import_declaration", ",", ";", "\n")
        is_layout |= text_of(node).startswith("use super::")
        return is_layout or any(name.endswith(f"::{_name(node)}") for name in self.retired)

    def _is_harmless(self, node: Node) -> bool:
        text = text_of(node)
        if _MEDDLES.search(text):
            return False
        if node.type in _DEFINITIONS:
            return "require(" in text or not re.search(
                rf"\b{re.escape(_name(node))}\b", self.old_text
            )
        is_in_import = node.parent is not None and node.parent.type == "use_list"
        is_row = node.type == "literal_element"
        is_test = node.type == "expression_statement" and bool(_TEST_OR_ASSERTION.match(text))
        return node.type in _IMPORTS or is_in_import or is_row or is_test


def _parsed(path: str, source: bytes) -> Node:
    return parse(grammar_of(path) or language_of(path), source)


def _name(node: Node) -> str:
    is_named = node.type in (*_DEFINITIONS, "expression_statement")
    found = _NAME.match(text_of(node)) if is_named else None
    return (found[2] or found[4] or "") if found else "\0"


def _parts(node: Node) -> Iterator[_Part]:
    attributes = ""
    for child in node.children:
        if child.type == "attribute_item":
            attributes += text_of(child)
        elif "comment" not in child.type:
            yield _Part(child, attributes)
            attributes = ""


def _inline_tests(node: Node) -> Iterator[_Part]:
    for part in _parts(node):
        is_vitests = text_of(part.node).startswith("if (import.meta.vitest)")
        if is_vitests or re.search(r"(?<!not\()\btest\b", part.attributes):
            yield part
        elif part.node.type in ("mod_item", "declaration_list"):
            yield from _inline_tests(part.node)


def _doc_examples(node: Node) -> set[str]:
    return set(_DOC_EXAMPLE.findall("\n".join(_DOC_COMMENT.findall(text_of(node)))))
