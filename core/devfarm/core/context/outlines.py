"""A source file's imports and definitions. Lines count from 0, and each `end` is exclusive."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING, NamedTuple

from devfarm.core import grammars
from devfarm.core.grammars import text_of
from devfarm.core.text import one_line

if TYPE_CHECKING:
    from tree_sitter import Node, Query

_PYTHON = """
(function_definition name: (_) @name body: (_) @body) @function
(class_definition name: (_) @name body: (_) @body) @class
(assignment left: (identifier) @name) @value
[(import_statement) (import_from_statement) (future_import_statement)] @import
"""
_FUNCTION = """[(arrow_function body: (_) @body) (function_expression body: (_) @body)
                (generator_function body: (_) @body)]"""
_SCRIPT = f"""
(function_declaration name: (_) @name body: (_) @body) @function
(generator_function_declaration name: (_) @name body: (_) @body) @function
(method_definition name: (_) @name body: (_) @body) @function
(variable_declarator name: (identifier) @name value: {_FUNCTION}) @function
(assignment_expression left: (member_expression property: (_) @name) right: {_FUNCTION}) @function
(pair key: (property_identifier) @name value: {_FUNCTION}) @function
(class_declaration name: (_) @name body: (_) @body) @class
(variable_declarator name: (identifier) @name) @value
(import_statement source: (string) @module) @import
(export_statement source: (string) @module) @import
(variable_declarator value: (call_expression function: (identifier) @callee
    arguments: (arguments (string) @module)) (#eq? @callee "require")) @import
"""
_JAVASCRIPT = f"""{_SCRIPT}
(field_definition property: (_) @name value: {_FUNCTION}) @function
(field_definition property: (_) @name) @value
"""
_TYPESCRIPT = f"""{_SCRIPT}
(public_field_definition name: (_) @name value: {_FUNCTION}) @function
(abstract_class_declaration name: (_) @name body: (_) @body) @class
(interface_declaration name: (_) @name body: (_) @body) @class
(enum_declaration name: (_) @name body: (_) @body) @class
(public_field_definition name: (_) @name) @value
(type_alias_declaration name: (_) @name) @value
(function_signature name: (_) @name) @value
(interface_body (_ name: (_) @name) @value)
"""
_PATTERNS = {"python": _PYTHON, "javascript": _JAVASCRIPT}
_KINDS = ["function", "class", "value"]
_WRAPPERS = {
    "decorated_definition",
    "export_statement",
    "expression_statement",
    "lexical_declaration",
    "variable_declaration",
}


class Import(NamedTuple):
    module: str
    # What Python takes from the module, since any of these may be a module too.
    members: list[str]
    start: int
    end: int


class Definition(NamedTuple):
    name: str
    kind: str  # function, class or value
    # The index of the enclosing definition, which always comes earlier.
    parent: int | None
    signature: str
    doc: str
    # With its decorators and the comments above it.
    start: int
    header_start: int
    header_end: int
    end: int


class Outline(NamedTuple):
    imports: list[Import]
    definitions: list[Definition]

    def enclosing(self, definition: Definition) -> list[Definition]:
        """Outermost first."""
        chain: list[Definition] = []
        while definition.parent is not None:
            definition = self.definitions[definition.parent]
            chain.insert(0, definition)
        return chain


def outline_of(grammar: str, source: bytes) -> Outline:
    from tree_sitter import QueryCursor

    imports: list[Import] = []
    import_starts = set()
    found: dict[int, tuple[str, dict[str, Node]]] = {}
    # A node that several patterns match is what the earliest of them says.
    matches = QueryCursor(_query(grammar)).matches(grammars.parse(grammar, source))
    for _, captures in sorted(matches, key=lambda match: match[0]):
        nodes = {name: captured[0] for name, captured in captures.items()}
        if "import" in nodes:
            imports += _imports(nodes["import"], nodes.get("module"))
            import_starts.add(nodes["import"].start_byte)
        elif "value" not in nodes or not _is_local(nodes["value"]):
            kind = next(kind for kind in _KINDS if kind in nodes)
            found.setdefault(nodes[kind].start_byte, (kind, nodes))

    definitions: list[Definition] = []
    around: list[tuple[int, int]] = []
    for start, (kind, nodes) in sorted(found.items()):
        while around and around[-1][1] <= start:
            around.pop()
        parent = around[-1][0] if around else None
        is_variable = kind == "value" and parent is not None and definitions[parent].kind != "class"
        if not is_variable and start not in import_starts:
            around.append((len(definitions), nodes[kind].end_byte))
            definitions.append(_definition(source, kind, nodes, parent))
    return Outline(sorted(imports, key=lambda each: each.start), definitions)


@functools.cache
def _query(grammar: str) -> Query:
    from tree_sitter import Query

    return Query(grammars.load(grammar), _PATTERNS.get(grammar, _TYPESCRIPT))


def _imports(node: Node, quoted_module: Node | None) -> list[Import]:
    lines = node.start_point[0], node.end_point[0] + 1
    if quoted_module:
        return [Import(text_of(quoted_module)[1:-1], [], *lines)]
    names = [text_of(name).partition(" ")[0] for name in node.children_by_field_name("name")]
    if node.type == "import_statement":
        return [Import(name, [], *lines) for name in names]
    return [Import(text_of(node.child_by_field_name("module_name")) or "__future__", names, *lines)]


def _definition(source: bytes, kind: str, nodes: dict[str, Node], parent: int | None) -> Definition:
    node = whole = nodes[kind]
    while whole.parent and whole.parent.type in _WRAPPERS:
        whole = whole.parent
    head = node if whole.type == "decorated_definition" or _shares_statement(node) else whole
    body = nodes.get("body")
    if body:
        # Python's body starts on a later line than the header ends, perhaps after comments.
        last = body.prev_sibling
        while last and last.type == "comment":
            last = last.prev_sibling
        header_last = (last or body).end_point[0] if body.type == "block" else body.start_point[0]
        header = source[head.start_byte : (last or body).end_byte]
    else:
        header_last = head.start_point[0]
        header = source[head.start_byte : head.end_byte].partition(b"\n")[0]
    signature = re.sub(r"(?<=\()\s+|,?\s+(?=\))", "", header[:1000].decode(errors="replace"))
    start, comments = _preamble(source, whole)
    return Definition(
        name=text_of(nodes["name"]),
        kind=kind,
        parent=parent,
        signature=one_line(signature.rstrip().rstrip(":;"), 160 if body else 80),
        doc=one_line(_docstring(body) or comments, 1500),
        start=start,
        header_start=head.start_point[0],
        header_end=header_last + 1,
        end=whole.end_point[0] + 1,
    )


def _is_local(node: Node) -> bool:
    """Finds the variables of loops and of callbacks, which no definition encloses."""
    scope = node.parent and node.parent.parent
    return scope is not None and scope.type in ("statement_block", "for_statement")


def _shares_statement(node: Node) -> bool:
    return node.type == "variable_declarator" and node.prev_named_sibling is not None


def _preamble(source: bytes, node: Node) -> tuple[int, str]:
    """The line where the comments and decorators just above a node begin, and their text."""
    first = node
    while (
        (above := first.prev_sibling)
        and above.type in ("comment", "decorator")
        and above.end_point[0] >= first.start_point[0] - 1
        and not source[above.start_byte - above.start_point[1] : above.start_byte].strip()
    ):
        first = above
    return first.start_point[0], source[first.start_byte : node.start_byte].decode(errors="replace")


def _docstring(body: Node | None) -> str:
    first = body.named_child(0) if body and body.type == "block" and body.child_count else None
    if first and first.type == "expression_statement":
        first = first.child(0)
    return text_of(first) if first and first.type == "string" else ""
