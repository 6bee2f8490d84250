"""What a reply leaves out of a Python file: either it stays, or it was meant to go."""

import ast
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from devfarm.core.paths import module_of
from devfarm.execution.edits.lines import Splice
from devfarm.execution.edits.python import (
    MAIN,
    Function,
    Import,
    Scope,
    bound_names,
    heading,
    imported_names,
    is_loose,
    is_stub,
    names_of,
    python_names,
    statements_of,
    stray_methods,
)
from devfarm.execution.edits.removals import Removals


def is_part(path: str, old: ast.Module, new: ast.Module, removals: Removals) -> bool:
    """Whether the file has more that must stay. What may go is left in `removals.meant`."""
    if stray_methods(old, new) or _stubs(new) & (_leaves(python_names(old)) - _stubs(old)):
        return True
    # What a module imports from itself, it still has to define.
    if any(isinstance(n, ast.ImportFrom) and n.module == module_of(path) for n in new.body):
        return True
    bound, used = bound_names(new), _used(new)
    imported = [name for node in old.body for name in imported_names(node)]
    # An import that the file makes no use of is there for others, or for what importing does.
    is_tidying = _bodies(old) == _bodies(new) and not path.endswith("__init__.py")
    idle = [] if is_tidying else sorted(set(imported) - _used(old))
    names = [*python_names(old), *(imported if path.endswith("__init__.py") else idle)]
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


def without(
    scope: Scope, lines: Sequence[str], gone: Collection[str], prefix: str = ""
) -> Iterator[Splice]:
    top = 0
    for statement in statements_of(scope, lines).values() if gone else ():
        node, start = statement.node, statement.comments_start
        names = ["__main__"] if statement.names == (MAIN,) else statement.names
        if names and all(prefix + name in gone for name in names):
            while start and not lines[start - 1].strip():
                start -= 1
            end = statement.end
            while start <= top and end < len(lines) and not lines[end].strip():
                top = end = end + 1  # no file begins with a gap
            yield Splice(start, end, [])
        elif isinstance(node, ast.ClassDef) and any(f"{node.name}." in name for name in gone):
            yield from without(node, lines, gone, f"{prefix}{node.name}.")


def _leaves(names: Iterable[str]) -> set[str]:
    return {name.rpartition(".")[2] for name in names}


def _used(module: ast.Module) -> set[str]:
    nodes = list(ast.walk(module))
    names = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
    return names | {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def _stubs(module: ast.Module) -> set[str]:
    return {n.name for n in ast.walk(module) if isinstance(n, Function) and is_stub(n)}


def _bodies(scope: Scope) -> set[str]:
    """Its statements but the imports. A function under another name is still the same."""
    found: set[str] = set()
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            found |= _bodies(node)
        elif not isinstance(node, Import):
            found.add("".join(map(ast.dump, node.body if isinstance(node, Function) else [node])))
    return found


def _lost_statements(old: ast.Module, new: ast.Module) -> list[str]:
    """Those without a name. If as many came as went, they were changed and not lost."""
    before, after = (Counter(map(heading, filter(is_loose, m.body))) for m in (old, new))
    had_main, has_main = ((MAIN,) in map(names_of, module.body) for module in (old, new))
    lost = list(before - after) if after.total() < before.total() else []
    return [*lost, "__main__"] if had_main and not has_main else lost
