"""The structure of a Python file: its statements, and the names that they define."""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom
Scope = ast.Module | ast.ClassDef
DOCSTRING, MAIN = "the docstring", "the __main__ block"


class CannotMergeError(UnusableReplyError):
    """It is unclear where a statement belongs, or it shares its line with another."""

    def __init__(self) -> None:
        super().__init__(f"Your code is only a part of the file. {USE_REPLACEMENTS}")


@dataclass(frozen=True)
class Statement:
    node: ast.stmt
    names: tuple[str, ...]
    comments_start: int
    start: int
    end: int


def python_names(scope: ast.AST, prefix: str = "") -> Iterator[str]:
    """What a module defines, with members as "Class.member"."""
    for node in ast.iter_child_nodes(scope):
        yield from (prefix + name for name in names_of(node) if name.isidentifier())
        if isinstance(node, ast.ClassDef):
            yield from python_names(node, f"{prefix}{node.name}.")


def bound_names(module: ast.Module) -> set[str]:
    """Also what it imports, or defines under an `if` or a `try`."""
    names = set(python_names(module))
    for statement in module.body:
        if not isinstance(statement, Definition):
            for node in ast.walk(statement):
                names.update(names_of(node), imported_names(node))
    return names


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


def names_of(node: ast.AST) -> tuple[str, ...]:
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
            return (DOCSTRING,)
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
            return (MAIN,)
    return ()


def imported_names(node: ast.AST) -> list[str]:
    aliases = node.names if isinstance(node, Import) else []
    return [alias.asname or alias.name.split(".")[0] for alias in aliases]


def is_filler(node: ast.AST) -> bool:
    match node:
        case ast.Pass():
            return True
        case ast.Expr(value=ast.Constant(value=value)):
            return value is ...
    return False


def is_stub(node: ast.AST) -> bool:
    """A body of `...` or `pass` stands for the code that is there now."""
    return (
        isinstance(node, Definition)
        and is_filler(node.body[-1])
        and all(names_of(statement) == (DOCSTRING,) for statement in node.body[:-1])
        and not _role(node)
    )


def is_loose(node: ast.stmt) -> bool:
    return not (names_of(node) or isinstance(node, Import) or is_filler(node))


def heading(node: ast.stmt) -> str:
    return ast.unparse(node).split("\n")[0]


def _role(node: ast.AST) -> str:
    """Tells a property's setter, or an overload, from the other definitions of its name."""
    decorators = map(ast.unparse, node.decorator_list if isinstance(node, Function) else [])
    marks = (".setter", ".deleter", ".register", "overload")
    return "".join(text for text in decorators if any(mark in text for mark in marks))


def start_of(node: ast.stmt) -> int:
    decorators = node.decorator_list if isinstance(node, Definition) else []
    return (decorators[0].lineno if decorators else node.lineno) - 1


def statements_of(scope: Scope, lines: Sequence[str]) -> dict[object, Statement]:
    """Keyed so that the old and the new version of a statement have the same key."""
    statements: dict[object, Statement] = {}
    seen: Counter[object] = Counter()
    previous_end = scope.lineno if isinstance(scope, ast.ClassDef) else 0
    for node in scope.body:
        comments_start = start = start_of(node)
        if start < previous_end:
            raise CannotMergeError
        while comments_start > previous_end and lines[comments_start - 1].lstrip()[:1] == "#":
            comments_start -= 1
        if comments_start == 0:
            comments_start = start  # a licence or a #! line belongs to the file
        previous_end = node.end_lineno or node.lineno
        key = (names_of(node), _role(node)) if names_of(node) else ast.dump(node)
        seen[key] += 1
        statement = Statement(node, names_of(node), comments_start, start, previous_end)
        statements[key, seen[key]] = statement
    return statements


def stray_methods(old: ast.Module, new: ast.Module) -> dict[ast.ClassDef, list[ast.stmt]]:
    """The methods that a reply shows without their class."""
    classes = [node for node in old.body if isinstance(node, ast.ClassDef)]
    owners: dict[str, set[ast.ClassDef]] = {}
    for owner in classes:
        for member in owner.body:
            for name in names_of(member):
                owners.setdefault(name, set()).add(owner)
    functions = set(python_names(old))
    strays: dict[ast.ClassDef, list[ast.stmt]] = {}
    for node in new.body:
        if not isinstance(node, Function) or node.name in functions:
            continue
        takes_self = any(argument.arg in ("self", "cls") for argument in node.args.args[:1])
        if takes_self or "staticmethod" in map(ast.unparse, node.decorator_list):
            candidates = owners.get(node.name) or classes
            if len(candidates) != 1:
                raise CannotMergeError
            strays.setdefault(next(iter(candidates)), []).append(node)
    return strays
