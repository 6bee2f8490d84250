"""Merges a block that holds only some of a Python file's definitions into the real file."""

import ast
from collections.abc import Collection, Iterator, Sequence

from devfarm.execution.edits.indents import indent_of, reindented
from devfarm.execution.edits.lines import Splice
from devfarm.execution.edits.python import (
    DOCSTRING,
    MAIN,
    CannotMergeError,
    Definition,
    Import,
    Scope,
    Statement,
    heading,
    is_filler,
    is_loose,
    is_stub,
    python_names,
    start_of,
    statements_of,
    stray_methods,
    string_lines,
)
from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError


def _sources(node: ast.AST) -> list[tuple[str, str]]:
    """Each name that an import binds, and what to."""
    if isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        return [
            (a.asname or a.name.replace("*", module + "*"), f"{module}.{a.name}")
            for a in node.names
        ]
    aliases = node.names if isinstance(node, ast.Import) else []
    return [(alias.asname or alias.name, alias.name) for alias in aliases]


class Merge:
    def __init__(self, old: Sequence[str], new: Sequence[str], gone: Collection[str]) -> None:
        self._old, self._new, self._gone = old, new, gone

    def modules(self, old: ast.Module, new: ast.Module) -> Iterator[Splice]:
        methods = stray_methods(old, new)
        strays = {node for nodes in methods.values() for node in nodes}
        yield from self._scope(old, ast.Module([n for n in new.body if n not in strays], []))
        for owner, nodes in methods.items():
            yield from self._scope(owner, ast.Module(nodes, []))

    def _scope(self, old_scope: Scope, new_scope: Scope) -> Iterator[Splice]:
        old, new = statements_of(old_scope, self._old), statements_of(new_scope, self._new)
        indent = indent_of(self._old[start_of(old_scope.body[0])])
        # `run(port=2)` may be meant in place of `run(port=1)`, or beside it.
        left, added = (
            {heading(s.node).split("(")[0] for k, s in a.items() if k not in b and is_loose(s.node)}
            for a, b in ((old, new), (new, old))
        )
        if left & added:
            raise CannotMergeError
        first = next(iter(old.values()))
        if first.names != (DOCSTRING,) and ast.get_docstring(new_scope):
            text = self._text(docstring := next(iter(new.values())), docstring.start, indent)
            yield Splice(first.comments_start, first.comments_start, [*text, ""])
        floor = _end_of_imports(list(old.values()))
        yield from self._new_imports(old_scope, first, new_scope, floor, indent)
        # Something new goes before the next statement that both have, which may need it.
        waiting: list[Statement] = []
        for key, statement in new.items():
            if isinstance(statement.node, Import) or is_filler(statement.node):
                continue
            if key in old:
                yield from self._inserted(waiting, max(floor, old[key].comments_start), indent)
                yield from self._replaced(old[key], statement, indent)
                waiting, floor = [], max(floor, old[key].end)
            elif statement.names != (DOCSTRING,):
                waiting.append(statement)
        yield from self._inserted(waiting, max(floor, _tail(list(old.values()), waiting)), indent)

    def _replaced(self, old: Statement, new: Statement, indent: str) -> Iterator[Splice]:
        if is_stub(new.node) and not is_stub(old.node):
            return
        start = old.start
        are_definitions = isinstance(old.node, Definition) and isinstance(new.node, Definition)
        if are_definitions and start_of(new.node) == new.node.lineno - 1:
            start = old.node.lineno - 1  # it keeps its decorators
        if not (isinstance(old.node, ast.ClassDef) and isinstance(new.node, ast.ClassDef)):
            yield Splice(start, old.end, self._text(new, new.start, indent))
            return
        if new.node.bases or new.node.keywords or new.node.decorator_list:
            header = self._new[new.start : _header_end(new.node, self._new)]
            header = [reindented(line, indent_of(header[0]), indent) for line in header]
            yield Splice(start, _header_end(old.node, self._old), header)
        yield from self._scope(old.node, new.node)

    def _inserted(self, statements: list[Statement], line: int, indent: str) -> Iterator[Splice]:
        follows_gap = line == 0 or not self._old[line - 1].strip()
        for statement in statements:
            gap = [""] * ((1 if indent else 2) if isinstance(statement.node, Definition) else 0)
            text = self._text(statement, statement.comments_start, indent)
            if follows_gap:
                yield Splice(line, line, [*text, *(gap or [""] * (statement is statements[-1]))])
            else:
                yield Splice(line, line, [*gap, *text])

    def _new_imports(
        self, old: Scope, first: Statement, new: Scope, line: int, indent: str
    ) -> Iterator[Splice]:
        """Only what the file lacks is added, and no name comes to mean something else."""
        outer = [node for node in old.body if not isinstance(node, Definition)]
        found = {node: {s for each in ast.walk(node) for s in _sources(each)} for node in outer}
        # What is imported under an `if` may not be there when the code runs.
        known = {s for node in outer if not isinstance(node, ast.If) for s in found[node]}
        taken = {name for node in outer for name, _ in found[node]} | set(python_names(old)) - set(
            self._gone
        )
        top = first.end if first.names == (DOCSTRING,) else first.comments_start
        for node in new.body:
            if not isinstance(node, Import):
                continue
            fresh = {
                s: a for s, a in zip(_sources(node), node.names, strict=True) if s not in known
            }
            if clash := next((name for name, _ in fresh if name in taken), None):
                raise UnusableReplyError(
                    f"The file has `{clash}` already, and your import of it differs. "
                    f"Leave that import out. {USE_REPLACEMENTS}"
                )
            node.names = list(fresh.values())
            place = (
                top if isinstance(node, ast.ImportFrom) and node.module == "__future__" else line
            )
            if fresh:
                yield Splice(place, place, [indent + ast.unparse(node)])

    def _text(self, statement: Statement, start: int, indent: str) -> list[str]:
        """The new statement at the old file's indent."""
        typed, in_strings = indent_of(self._new[statement.start]), string_lines(statement.node)
        return [
            line if number in in_strings else reindented(line, typed, indent)
            for number, line in enumerate(self._new[start : statement.end], start)
        ]


def _end_of_imports(old: Sequence[Statement]) -> int:
    """Of those above the first definition: what stands between them may prepare for them."""
    end = old[0].end if old[0].names == (DOCSTRING,) else old[0].comments_start
    for statement in old:
        if isinstance(statement.node, Definition) or statement.names == (MAIN,):
            break
        if isinstance(statement.node, Import):
            end = statement.end
    return end


def _header_end(node: ast.ClassDef, lines: Sequence[str]) -> int:
    end = start_of(node.body[0])
    while end > node.lineno and lines[end - 1].lstrip()[:1] in ("", "#"):
        end -= 1
    return end


def _tail(old: Sequence[Statement], added: Sequence[Statement]) -> int:
    """The end of the scope, but before the code that runs at import and may need the additions."""
    kept = [statement for statement in old if statement.names != (MAIN,)]
    if all(isinstance(statement.node, Definition) for statement in added):
        kept = [s for s in kept if s.names or isinstance(s.node, Import)]
    return kept[-1].end if kept else old[0].comments_start
