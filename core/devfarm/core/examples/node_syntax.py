"""What the examples need to know of JavaScript's and TypeScript's syntax."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from devfarm.core.grammars import parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

text = text_of

VARIABLES = ("lexical_declaration", "variable_declaration")
_NAMED = (
    "function_declaration",
    "generator_function_declaration",
    "class_declaration",
    "abstract_class_declaration",
    "enum_declaration",
)
_PART_THAT_BINDS = {
    "variable_declarator": "name",
    "pair_pattern": "value",
    "assignment_pattern": "left",
    "object_assignment_pattern": "left",
    **dict.fromkeys(_NAMED, "name"),
}


class Imported(NamedTuple):
    name: str  # "default", or "*" for the whole module
    alias: str


def parsed(source: str, language: str) -> Node:
    return parse(language, source.encode(errors="replace"))


def field(node: Node, name: str) -> str:
    return text(node.child_by_field_name(name))


def walk(node: Node) -> Iterator[Node]:
    """In the order of the source."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)


def parts(node: Node | None) -> list[Node]:
    children = node.named_children if node else []
    return [each for each in children if each.type not in ("comment", "empty_statement")]


def expression_of(statement: Node) -> Node | None:
    return parts(statement)[0] if statement.type == "expression_statement" else None


def replaced(source: str, changes: Iterable[tuple[Node, str]]) -> str:
    """The nodes are of this source, in order, and none holds another."""
    content, pieces, end = source.encode(errors="replace"), [], 0
    for node, new in changes:
        pieces += [content[end : node.start_byte].decode(), new]
        end = node.end_byte
    return "".join(pieces) + content[end:].decode()


def without_comments(source: str, language: str) -> str:
    comments = (node for node in walk(parsed(source, language)) if node.type == "comment")
    return replaced(source, ((node, "\n" * text(node).count("\n") or " ") for node in comments))


def declared_names(node: Node | None) -> Iterator[str]:
    if node is None:
        return
    if node.type in ("identifier", "type_identifier", "shorthand_property_identifier_pattern"):
        yield text(node)
    elif node.type in _PART_THAT_BINDS:
        yield from declared_names(node.child_by_field_name(_PART_THAT_BINDS[node.type]))
    elif node.type in (*VARIABLES, "object_pattern", "array_pattern", "rest_pattern"):
        yield from (name for part in parts(node) for name in declared_names(part))


def specifiers(root: Node) -> Iterator[Node]:
    """The strings that name a module in an import, `import()` or `require()`."""
    for node in walk(root):
        if node.type in ("import_statement", "import_require_clause"):
            yield from filter(None, [node.child_by_field_name("source")])
        elif node.type == "call_expression" and field(node, "function") in ("import", "require"):
            arguments = parts(node.child_by_field_name("arguments"))
            yield from (each for each in arguments[:1] if each.type == "string")


def is_type_only(node: Node) -> bool:
    return any(child.type == "type" for child in node.children)


def imports_of(statement: Node) -> Iterator[Imported]:
    for node in walk(statement):
        if node.type == "import_clause":
            yield from (Imported("default", text(n)) for n in parts(node) if n.type == "identifier")
        elif node.type == "namespace_import":
            yield Imported("*", text(parts(node)[0]))
        elif node.type == "import_require_clause":
            yield Imported("default", text(parts(node)[0]))
        elif node.type == "import_specifier" and not is_type_only(node):
            name = field(node, "name").strip("'\"")
            yield Imported(name, field(node, "alias") or name)


def type_names(root: Node) -> set[str]:
    """The names that are used as types and never as values, so that no module need export them."""
    nodes = [n for each in parts(root) if each.type != "import_statement" for n in walk(each)]
    values = {
        text(node)
        for node in nodes
        if node.type.endswith("identifier") and node.type != "type_identifier"
    }
    return {text(node) for node in nodes if node.type == "type_identifier"} - values


def logged(expression: Node) -> Node | None:
    """The x of `console.log(x)`."""
    is_log = expression.type == "call_expression" and field(expression, "function") == "console.log"
    arguments = parts(expression.child_by_field_name("arguments")) if is_log else []
    return arguments[0] if len(arguments) == 1 and arguments[0].type != "spread_element" else None
