"""Tells a Python test file that was only added to from one whose tests were changed."""

import ast
import copy
import doctest
import re
import unittest
from collections.abc import Iterator, Sequence

from devfarm.core.trees.python_tests import Definition, Function, is_test_function
from devfarm.core.workbench.probes.literals import called_name
from devfarm.verification.runners.report import is_among

_MEANS_SOMETHING = re.compile(
    r"pytest_\w+|pytestmark|__\w+|\*|load_tests|run|"
    r"(async)?(setup|teardown)_?(module|class|method|function)?",
    re.IGNORECASE,
)
_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


def only_adds(path: str, old: bytes, new: bytes, retired: Sequence[str]) -> bool:
    try:
        return _module_kept(path, ast.parse(old), ast.parse(new), retired)
    except _UNREADABLE:
        return False


def _module_kept(path: str, before: ast.Module, after: ast.Module, retired: Sequence[str]) -> bool:
    in_use = {node.id for node in ast.walk(before) if isinstance(node, ast.Name)}
    in_use |= {node.arg for node in ast.walk(before) if isinstance(node, ast.arg)}
    return _block_kept(path, before.body, after.body, in_use, retired)


def keeps_inline_tests(path: str, old: bytes, new: bytes) -> bool:
    """For source or text with doctests in it, or with tests."""
    try:
        cases = [_test_cases(each if path.endswith(".py") else b"") for each in (old, new)]
        keeps_cases = _module_kept(path, cases[0], cases[1], ())
        return keeps_cases and _doctests(path, old) <= _doctests(path, new)
    except _UNREADABLE:
        return False


def _test_cases(source: bytes) -> ast.Module:
    def is_test(node: ast.stmt) -> bool:
        return is_test_function(node) or any(map(is_test_function, getattr(node, "body", [])))

    return ast.Module(list(filter(is_test, ast.parse(source).body)), [])


def _doctests(path: str, content: bytes) -> set[tuple[str, str]]:
    texts = [content.decode(errors="replace")]
    if path.endswith(".py"):
        nodes = ast.walk(ast.parse(content))
        scopes = (each for each in nodes if isinstance(each, ast.Module | Definition))
        texts = [ast.get_docstring(scope) or "" for scope in scopes]
    examples = (each for text in texts for each in doctest.DocTestParser().get_examples(text))
    return {(example.source, example.want) for example in examples}


def _block_kept(
    test_id: str, old: list[ast.stmt], new: list[ast.stmt], in_use: set[str], retired: Sequence[str]
) -> bool:
    def is_retired(node: ast.stmt) -> bool:
        return isinstance(node, Definition) and is_among(f"{test_id}::{node.name}", retired)

    awaited = [node for node in _statements(old) if not is_retired(node)]
    taken = in_use | {name for node in awaited for name in _names(node)}
    offered = [node for node in _statements(new) if not is_retired(node)]
    # Imports may be sorted, and dropped once nothing needs them.
    lost = {each.id for node in new for each in ast.walk(node) if isinstance(each, ast.Name)}
    lost -= {name for node in offered for name in _names(node)}
    old_imports = {ast.dump(node) for node in awaited if _is_import(node)}
    if any(_is_import(node) and lost.intersection(_names(node)) for node in awaited):
        return False
    awaited = [node for node in awaited if not _is_import(node)]
    for node in (each for each in offered if ast.dump(each) not in old_imports):
        if awaited and _same_or_stronger(test_id, awaited[0], node, in_use, retired):
            awaited.pop(0)
        elif not _is_harmless(node, taken):
            return False
    return not awaited


def _same_or_stronger(
    test_id: str, old: ast.stmt, new: ast.stmt, in_use: set[str], retired: Sequence[str]
) -> bool:
    if ast.dump(old) == ast.dump(new):
        return True
    if not isinstance(old, Definition) or not isinstance(new, Definition):
        return False
    if _header(old) != _header(new) or not _tables_kept(old, new):
        return False
    if isinstance(old, ast.ClassDef):
        return _block_kept(f"{test_id}::{old.name}", old.body, new.body, in_use, retired)
    # What comes after the last of a test's statements cannot stop them from running.
    awaited = list(map(ast.dump, _statements(old.body)))
    for node in _statements(new.body):
        if awaited and ast.dump(node) == awaited[0]:
            awaited.pop(0)
        elif awaited and not _only_asserts(node):
            return False
    return old.name.startswith("test") and not awaited


def _only_asserts(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assert) and not any(
        isinstance(each, ast.NamedExpr) or re.search("skip|xfail|exit|setattr", called_name(each))
        for each in ast.walk(node)
    )


def _tables_kept(old: Definition, new: Definition) -> bool:
    return all(
        set(map(ast.dump, _rows(before))) <= set(map(ast.dump, _rows(after)))
        for before, after in zip(old.decorator_list, new.decorator_list, strict=True)
    )


def _rows(decorator: ast.expr) -> list[ast.expr]:
    match decorator:
        case ast.Call(ast.Attribute(_, "parametrize"), [_, ast.List(rows) | ast.Tuple(rows)]):
            return rows
    return []


def _is_harmless(node: ast.stmt, taken: set[str]) -> bool:
    """A new name that nothing old uses, and that pytest gives no meaning to."""
    if not _names(node) or "autouse" in ast.dump(node) or _meddles_on_import(node):
        return False
    is_assertion = isinstance(node, Function) and hasattr(unittest.TestCase, node.name)
    return not is_assertion and not any(
        name in taken or _MEANS_SOMETHING.fullmatch(name) for name in _names(node)
    )


def _meddles_on_import(node: ast.AST) -> bool:
    """As `np = pytest.importorskip("numpy")` does, which skips the whole file."""
    if isinstance(node, ast.Call) and re.fullmatch(
        r"(pytest|sys|os)\.(importorskip|skip|xfail|_?exit)|importorskip|exit|setattr",
        ast.unparse(node.func),
    ):
        return True
    return not isinstance(node, Function | ast.Lambda) and any(
        map(_meddles_on_import, ast.iter_child_nodes(node))
    )


def _statements(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Without docstrings, and with each imported name in a statement of its own."""
    for node in block:
        if isinstance(node, ast.ImportFrom):
            yield from (ast.ImportFrom(node.module, [name], node.level) for name in node.names)
        elif isinstance(node, ast.Import):
            yield from (ast.Import([name]) for name in node.names)
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield node


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _names(node: ast.stmt) -> list[str]:
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.Import(names) | ast.ImportFrom(_, names):
            return [each.asname or each.name for each in names]
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return [name]
    return []


def _header(node: Definition) -> list[str]:
    """Without the rows of its tables."""
    decorators = copy.deepcopy(node.decorator_list)
    for decorator in decorators:
        _rows(decorator).clear()
    parts = [*node.bases, *node.keywords] if isinstance(node, ast.ClassDef) else [node.args]
    return [type(node).__name__, node.name, *map(ast.dump, [*decorators, *parts])]
