"""Merges a Python "whole file" that is really only the changed definitions into the real file."""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from devfarm.execution.edits.lines import Splice, indent_of, reindented
from devfarm.execution.edits.losses import Removals

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = _Function | ast.ClassDef
_Import = ast.Import | ast.ImportFrom
_Scope = ast.Module | ast.ClassDef
_DOCSTRING, _MAIN = "the docstring", "the __main__ block"


class CannotMergeError(Exception):
    """Statements share a line, so that one cannot be changed without the other."""


@dataclass(frozen=True)
class _Statement:
    node: ast.stmt
    names: tuple[str, ...]
    comments_start: int
    start: int
    end: int


def python_names(scope: ast.AST, prefix: str = "") -> Iterator[str]:
    """What a module defines, with members as "Class.member"."""
    for node in ast.iter_child_nodes(scope):
        yield from (prefix + name for name in _names(node) if name.isidentifier())
        if isinstance(node, ast.ClassDef):
            yield from python_names(node, f"{prefix}{node.name}.")


def bound_names(module: ast.Module) -> set[str]:
    """Also what it imports, or defines under an `if` or a `try`."""
    names = set(python_names(module))
    for statement in module.body:
        if not isinstance(statement, _Definition):
            for node in ast.walk(statement):
                names.update(_names(node), _imported_names(node))
    return names


def is_partial(old: ast.Module, new: ast.Module, removals: Removals, is_package: bool) -> bool:
    """What a package imports is there for others, even if it makes no use of it itself."""
    used = {node.id for node in ast.walk(new) if isinstance(node, ast.Name)}
    imported = {name for node in old.body for name in _imported_names(node)}
    lost = {*python_names(old), *(imported if is_package else imported & used)} - bound_names(new)
    if not all(map(removals.include, lost)):
        return True
    stubs = {node.name for node in ast.walk(new) if _is_stub(node) and isinstance(node, _Function)}
    stubs -= {node.name for node in ast.walk(old) if _is_stub(node) and isinstance(node, _Function)}
    if any(name.rpartition(".")[2] in stubs for name in python_names(old)):
        return True
    return not removals.are_asked and bool(_unnamed(old) - _unnamed(new))


def _unnamed(module: ast.Module) -> Counter[str]:
    """Counts the docstring, the __main__ block and the loose statements."""
    kinds = (_names(node) or ("a statement",) for node in module.body if not _imported_names(node))
    return Counter(names[0] for names in kinds if not names[0].isidentifier())


def _names(node: ast.AST) -> tuple[str, ...]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return (node.name,)
        case ast.Assign() | ast.AnnAssign():
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            parts = (part for target in targets for part in ast.walk(target))
            return tuple(
                p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)
            )
        case ast.Expr(value=ast.Constant(value=str())):
            return (_DOCSTRING,)
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
            return (_MAIN,)
    return ()


def _imported_names(node: ast.AST) -> list[str]:
    aliases = node.names if isinstance(node, _Import) else []
    return [alias.asname or alias.name.split(".")[0] for alias in aliases]


def _imports(node: _Import) -> list[tuple[object, ...]]:
    source = (node.module, node.level) if isinstance(node, ast.ImportFrom) else None
    return [(source, alias.name, alias.asname) for alias in node.names]


def _is_filler(node: ast.AST) -> bool:
    match node:
        case ast.Pass():
            return True
        case ast.Expr(value=ast.Constant(value=value)):
            return value is ...
    return False


def _is_stub(node: ast.AST) -> bool:
    """A body of `...` or `pass` stands for the code that is there now."""
    return (
        isinstance(node, _Definition)
        and _is_filler(node.body[-1])
        and all(_names(statement) == (_DOCSTRING,) for statement in node.body[:-1])
        and not _role(node)
    )


def _role(node: ast.AST) -> str:
    """Tells a property's setter, or an overload, from the other definitions of its name."""
    decorators = map(ast.unparse, node.decorator_list if isinstance(node, _Function) else [])
    marks = (".setter", ".deleter", ".register", "overload")
    return "".join(text for text in decorators if any(mark in text for mark in marks))


def _start(node: ast.stmt) -> int:
    decorators = node.decorator_list if isinstance(node, _Definition) else []
    return (decorators[0].lineno if decorators else node.lineno) - 1


def _statements(scope: _Scope, lines: Sequence[str]) -> dict[object, _Statement]:
    """Keyed so that the old and the new version of a statement have the same key."""
    statements: dict[object, _Statement] = {}
    seen: Counter[object] = Counter()
    previous_end = scope.lineno if isinstance(scope, ast.ClassDef) else 0
    for node in scope.body:
        comments_start = start = _start(node)
        if start < previous_end:
            raise CannotMergeError
        while comments_start > previous_end and lines[comments_start - 1].lstrip()[:1] == "#":
            comments_start -= 1
        if comments_start == 0:
            comments_start = start  # a licence or a #! line belongs to the file
        previous_end = node.end_lineno or node.lineno
        key = (_names(node), _role(node)) if _names(node) else ast.dump(node)
        seen[key] += 1
        statement = _Statement(node, _names(node), comments_start, start, previous_end)
        statements[key, seen[key]] = statement
    return statements


class Merge:
    def __init__(self, old: Sequence[str], new: Sequence[str], removals: Removals) -> None:
        self._old, self._new, self._removals = old, new, removals

    def modules(self, old: ast.Module, new: ast.Module) -> Iterator[Splice]:
        methods = _stray_methods(old, new)
        strays = {node for nodes in methods.values() for node in nodes}
        body = [node for node in new.body if node not in strays]
        yield from self._scope(old, ast.Module(body, []), "")
        for owner, nodes in methods.items():
            yield from self._scope(owner, ast.Module(nodes, []), f"{owner.name}.")

    def _scope(self, old_scope: _Scope, new_scope: _Scope, prefix: str) -> Iterator[Splice]:
        old, new = _statements(old_scope, self._old), _statements(new_scope, self._new)
        indent = indent_of(self._old[_start(old_scope.body[0])])
        yield from self._new_imports(list(old.values()), list(new.values()), indent)
        # Something new goes before the next statement that both have, which may need it.
        waiting: list[_Statement] = []
        floor = 0
        for key, statement in new.items():
            if isinstance(statement.node, _Import) or _is_filler(statement.node):
                continue
            if key in old:
                yield from self._inserted(waiting, max(floor, old[key].comments_start), indent)
                yield from self._replaced(old[key], statement, indent, prefix)
                waiting, floor = [], max(floor, old[key].end)
            elif statement.names == (_DOCSTRING,):
                if statement.node is new_scope.body[0]:
                    top = next(iter(old.values())).comments_start
                    yield Splice(top, top, [*self._text(statement, statement.start, indent), ""])
            else:
                waiting.append(statement)
        yield from self._inserted(waiting, max(floor, _tail(list(old.values()), waiting)), indent)
        yield from self._removed([s for key, s in old.items() if key not in new], prefix)

    def _removed(self, absent: Sequence[_Statement], prefix: str) -> Iterator[Splice]:
        for statement in absent:
            names = [prefix + name for name in statement.names]
            if names and all(map(self._removals.include, names)):
                start = statement.comments_start
                while start and not self._old[start - 1].strip():
                    start -= 1
                yield Splice(start, statement.end, [])

    def _replaced(
        self, old: _Statement, new: _Statement, indent: str, prefix: str
    ) -> Iterator[Splice]:
        if _is_stub(new.node) and not _is_stub(old.node):
            return
        start = old.start
        if isinstance(old.node, _Definition) and isinstance(new.node, _Definition):
            names = [ast.unparse(decorator).split("(")[0] for decorator in old.node.decorator_list]
            if not new.node.decorator_list and not any(map(self._removals.include, names)):
                start = old.node.lineno - 1
        if not (isinstance(old.node, ast.ClassDef) and isinstance(new.node, ast.ClassDef)):
            yield Splice(start, old.end, self._text(new, new.start, indent))
            return
        if new.node.bases or new.node.keywords or new.node.decorator_list:
            header = self._new[new.start : _header_end(new.node, self._new)]
            header = [reindented(line, indent_of(header[0]), indent) for line in header]
            yield Splice(start, _header_end(old.node, self._old), header)
        yield from self._scope(old.node, new.node, f"{prefix}{old.node.name}.")

    def _inserted(self, statements: list[_Statement], line: int, indent: str) -> Iterator[Splice]:
        follows_gap = line == 0 or not self._old[line - 1].strip()
        for statement in statements:
            gap = [""] * ((1 if indent else 2) if isinstance(statement.node, _Definition) else 0)
            text = self._text(statement, statement.comments_start, indent)
            if follows_gap:
                yield Splice(line, line, [*text, *(gap or [""] * (statement is statements[-1]))])
            else:
                yield Splice(line, line, [*gap, *text])

    def _new_imports(
        self, old: Sequence[_Statement], new: Sequence[_Statement], indent: str
    ) -> Iterator[Splice]:
        known = {key for s in old if isinstance(s.node, _Import) for key in _imports(s.node)}
        top = line = old[0].end if old[0].names == (_DOCSTRING,) else old[0].comments_start
        for statement in old[1:] if old[0].names == (_DOCSTRING,) else old:
            if not isinstance(statement.node, _Import):
                break
            line = statement.end
        for statement in new:
            node = statement.node
            if not isinstance(node, _Import):
                continue
            aliases = [a for a, k in zip(node.names, _imports(node), strict=True) if k not in known]
            if isinstance(node, ast.Import):
                text = ast.unparse(ast.Import(aliases))
            else:
                text = ast.unparse(ast.ImportFrom(node.module, aliases, node.level))
            if aliases:
                place = top if text.startswith("from __future__ ") else line
                yield Splice(place, place, [indent + text])

    def _text(self, statement: _Statement, start: int, indent: str) -> list[str]:
        """The new statement at the old file's indent. Data in long strings is not moved."""
        typed = indent_of(self._new[statement.start])
        nodes = list(ast.walk(statement.node))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        in_strings = {
            number
            for node in nodes
            if isinstance(node, ast.Constant | ast.JoinedStr) and node not in docstrings
            for number in range(node.lineno, node.end_lineno or 0)
        }
        return [
            line if number in in_strings else reindented(line, typed, indent)
            for number, line in enumerate(self._new[start : statement.end], start)
        ]


def _header_end(node: ast.ClassDef, lines: Sequence[str]) -> int:
    end = _start(node.body[0])
    while end > node.lineno and lines[end - 1].lstrip()[:1] in ("", "#"):
        end -= 1
    return end


def _tail(old: Sequence[_Statement], added: Sequence[_Statement]) -> int:
    """The end of the scope, but before the code that runs at import and may need the additions."""
    kept = [statement for statement in old if statement.names != (_MAIN,)]
    if all(isinstance(statement.node, _Definition) for statement in added):
        kept = [s for s in kept if s.names or isinstance(s.node, _Import)]
    return kept[-1].end if kept else old[0].comments_start


def _stray_methods(old: ast.Module, new: ast.Module) -> dict[ast.ClassDef, list[ast.stmt]]:
    """The methods that a reply shows without their class."""
    classes = [node for node in old.body if isinstance(node, ast.ClassDef)]
    owners: dict[str, set[ast.ClassDef]] = {}
    for owner in classes:
        for member in owner.body:
            for name in _names(member):
                owners.setdefault(name, set()).add(owner)
    functions = set(python_names(old))
    strays: dict[ast.ClassDef, list[ast.stmt]] = {}
    for node in new.body:
        if not isinstance(node, _Function) or node.name in functions:
            continue
        takes_self = any(argument.arg in ("self", "cls") for argument in node.args.args[:1])
        if takes_self or "staticmethod" in map(ast.unparse, node.decorator_list):
            candidates = owners.get(node.name) or classes
            if len(candidates) != 1:
                raise CannotMergeError
            strays.setdefault(next(iter(candidates)), []).append(node)
    return strays
