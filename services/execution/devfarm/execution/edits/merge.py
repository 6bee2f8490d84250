"""Merges a Python "whole file" that is really only the changed definitions into the real file."""

import ast
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from devfarm.core.paths import module_of
from devfarm.execution.edits.indents import indent_of, reindented
from devfarm.execution.edits.lines import Splice
from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError
from devfarm.execution.edits.removals import Removals

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = _Function | ast.ClassDef
_Import = ast.Import | ast.ImportFrom
_Scope = ast.Module | ast.ClassDef
_DOCSTRING, _MAIN = "the docstring", "the __main__ block"


class CannotMergeError(UnusableReplyError):
    """It is unclear where a statement belongs, or it shares its line with another."""

    def __init__(self) -> None:
        super().__init__(f"Your code is only a part of the file. {USE_REPLACEMENTS}")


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


def is_part(path: str, old: ast.Module, new: ast.Module, removals: Removals) -> bool:
    """Whether the file has more that must stay. What may go is left in `removals.meant`."""
    if _stray_methods(old, new) or _stubs(new) & (_leaves(python_names(old)) - _stubs(old)):
        return True
    # What a module imports from itself, it still has to define.
    if any(isinstance(n, ast.ImportFrom) and n.module == module_of(path) for n in new.body):
        return True
    bound, used = bound_names(new), _used(new)
    imported = [name for node in old.body for name in _imported_names(node)]
    # What a package imports is there for others, even if it makes no use of it itself.
    names = [*python_names(old), *(imported if path.endswith("__init__.py") else [])]
    absent = {name for name in names if name not in bound}
    missing = [name for name in names if name in absent and name.rpartition(".")[0] not in absent]
    missing = removals.unexplained(path, [*missing, *_lost_statements(old, new)])
    unused = [name for name in missing if not _leaves([name]) & used]
    # Of a file with two functions, a reply with one new one may well be an addition.
    repeats = len(_bodies(old) & _bodies(new))
    orphans = [name for name in unused if _leaves([name]) & _used(old)]
    named = list(filter(removals.is_named, unused))
    if named and {*named, *orphans} == set(missing) and (repeats or orphans or len(named) > 1):
        removals.ask_about(path, missing)
        missing = []
    elif unused and repeats >= len(missing):
        removals.keep(path, unused)
    lost_docstring = ast.get_docstring(old) and not ast.get_docstring(new)
    return bool(missing or lost_docstring or used & set(imported) - bound)


def _leaves(names: Iterable[str]) -> set[str]:
    return {name.rpartition(".")[2] for name in names}


def _used(module: ast.Module) -> set[str]:
    nodes = list(ast.walk(module))
    names = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
    return names | {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def _stubs(module: ast.Module) -> set[str]:
    return {n.name for n in ast.walk(module) if isinstance(n, _Function) and _is_stub(n)}


def _bodies(scope: _Scope) -> set[str]:
    """Its statements but the imports. A function under another name is still the same."""
    found: set[str] = set()
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            found |= _bodies(node)
        elif not isinstance(node, _Import):
            found.add("".join(map(ast.dump, node.body if isinstance(node, _Function) else [node])))
    return found


def _is_loose(node: ast.stmt) -> bool:
    return not (_names(node) or isinstance(node, _Import) or _is_filler(node))


def _heading(node: ast.stmt) -> str:
    return ast.unparse(node).split("\n")[0]


def _lost_statements(old: ast.Module, new: ast.Module) -> list[str]:
    """Those without a name. If as many came as went, they were changed and not lost."""
    before, after = (Counter(map(_heading, filter(_is_loose, m.body))) for m in (old, new))
    had_main, has_main = ((_MAIN,) in map(_names, module.body) for module in (old, new))
    lost = list(before - after) if after.total() < before.total() else []
    return [*lost, "__main__"] if had_main and not has_main else lost


def without(
    scope: _Scope, lines: Sequence[str], gone: Collection[str], prefix: str = ""
) -> Iterator[Splice]:
    for statement in _statements(scope, lines).values() if gone else ():
        node, start = statement.node, statement.comments_start
        names = ["__main__"] if statement.names == (_MAIN,) else statement.names
        if names and all(prefix + name in gone for name in names):
            while start and not lines[start - 1].strip():
                start -= 1
            yield Splice(start, statement.end, [])
        elif isinstance(node, ast.ClassDef) and any(f"{node.name}." in name for name in gone):
            yield from without(node, lines, gone, f"{prefix}{node.name}.")


def string_lines(tree: ast.AST) -> set[int]:
    """The lines that go on with a long string, whose indent is data. Docstrings are not."""
    nodes = list(ast.walk(tree))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    return {
        number
        for node in nodes
        if isinstance(node, ast.Constant | ast.JoinedStr) and node not in docstrings
        for number in range(node.lineno, node.end_lineno or 0)
    }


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
    def __init__(self, old: Sequence[str], new: Sequence[str], gone: Collection[str]) -> None:
        self._old, self._new, self._gone = old, new, gone

    def modules(self, old: ast.Module, new: ast.Module) -> Iterator[Splice]:
        methods = _stray_methods(old, new)
        strays = {node for nodes in methods.values() for node in nodes}
        yield from self._scope(old, ast.Module([n for n in new.body if n not in strays], []))
        for owner, nodes in methods.items():
            yield from self._scope(owner, ast.Module(nodes, []))

    def _scope(self, old_scope: _Scope, new_scope: _Scope) -> Iterator[Splice]:
        old, new = _statements(old_scope, self._old), _statements(new_scope, self._new)
        indent = indent_of(self._old[_start(old_scope.body[0])])
        # `run(port=2)` may be meant in place of `run(port=1)`, or beside it.
        left, added = (
            {
                _heading(s.node).split("(")[0]
                for k, s in a.items()
                if k not in b and _is_loose(s.node)
            }
            for a, b in ((old, new), (new, old))
        )
        if left & added:
            raise CannotMergeError
        first = next(iter(old.values()))
        if first.names != (_DOCSTRING,) and ast.get_docstring(new_scope):
            text = self._text(docstring := next(iter(new.values())), docstring.start, indent)
            yield Splice(first.comments_start, first.comments_start, [*text, ""])
        floor = _end_of_imports(list(old.values()))
        yield from self._new_imports(old_scope, first, new_scope, floor, indent)
        # Something new goes before the next statement that both have, which may need it.
        waiting: list[_Statement] = []
        for key, statement in new.items():
            if isinstance(statement.node, _Import) or _is_filler(statement.node):
                continue
            if key in old:
                yield from self._inserted(waiting, max(floor, old[key].comments_start), indent)
                yield from self._replaced(old[key], statement, indent)
                waiting, floor = [], max(floor, old[key].end)
            elif statement.names != (_DOCSTRING,):
                waiting.append(statement)
        yield from self._inserted(waiting, max(floor, _tail(list(old.values()), waiting)), indent)

    def _replaced(self, old: _Statement, new: _Statement, indent: str) -> Iterator[Splice]:
        if _is_stub(new.node) and not _is_stub(old.node):
            return
        start = old.start
        are_definitions = isinstance(old.node, _Definition) and isinstance(new.node, _Definition)
        if are_definitions and _start(new.node) == new.node.lineno - 1:
            start = old.node.lineno - 1  # it keeps its decorators
        if not (isinstance(old.node, ast.ClassDef) and isinstance(new.node, ast.ClassDef)):
            yield Splice(start, old.end, self._text(new, new.start, indent))
            return
        if new.node.bases or new.node.keywords or new.node.decorator_list:
            header = self._new[new.start : _header_end(new.node, self._new)]
            header = [reindented(line, indent_of(header[0]), indent) for line in header]
            yield Splice(start, _header_end(old.node, self._old), header)
        yield from self._scope(old.node, new.node)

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
        self, old: _Scope, first: _Statement, new: _Scope, line: int, indent: str
    ) -> Iterator[Splice]:
        """Only what the file lacks is added, and no name comes to mean something else."""
        outer = [node for node in old.body if not isinstance(node, _Definition)]
        found = {node: {s for each in ast.walk(node) for s in _sources(each)} for node in outer}
        # What is imported under an `if` may not be there when the code runs.
        known = {s for node in outer if not isinstance(node, ast.If) for s in found[node]}
        taken = {name for node in outer for name, _ in found[node]} | set(python_names(old)) - set(
            self._gone
        )
        top = first.end if first.names == (_DOCSTRING,) else first.comments_start
        for node in new.body:
            if not isinstance(node, _Import):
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

    def _text(self, statement: _Statement, start: int, indent: str) -> list[str]:
        """The new statement at the old file's indent."""
        typed, in_strings = indent_of(self._new[statement.start]), string_lines(statement.node)
        return [
            line if number in in_strings else reindented(line, typed, indent)
            for number, line in enumerate(self._new[start : statement.end], start)
        ]


def _end_of_imports(old: Sequence[_Statement]) -> int:
    """Of those above the first definition: what stands between them may prepare for them."""
    end = old[0].end if old[0].names == (_DOCSTRING,) else old[0].comments_start
    for statement in old:
        if isinstance(statement.node, _Definition) or statement.names == (_MAIN,):
            break
        if isinstance(statement.node, _Import):
            end = statement.end
    return end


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
