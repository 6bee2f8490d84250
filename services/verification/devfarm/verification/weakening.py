"""Tells a test file that was only added to from one whose tests were changed."""

import ast
from collections.abc import Callable, Iterator

from devfarm.verification.inlining import Function


def only_adds(path: str, old: bytes, new: bytes, is_retired: Callable[[str], bool]) -> bool:
    if not path.endswith(".py"):
        # In a language that is not read here, even an added line could be an early return.
        return new.startswith(old) and ".test." in path and b"only" not in new[len(old) :]
    try:
        before, after = ast.parse(old), ast.parse(new)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    in_use = {node.id for node in ast.walk(before) if isinstance(node, ast.Name)}
    in_use |= {node.arg for node in ast.walk(before) if isinstance(node, ast.arg)}
    return _block_kept(path, before.body, after.body, in_use, is_retired)


def _block_kept(
    test_id: str,
    old: list[ast.stmt],
    new: list[ast.stmt],
    in_use: set[str],
    is_retired: Callable[[str], bool],
) -> bool:
    def retired(node: ast.stmt) -> bool:
        return isinstance(node, ast.ClassDef | Function) and is_retired(f"{test_id}::{node.name}")

    awaited = [node for node in _statements(old) if not retired(node)]
    taken = in_use | {name for node in awaited for name in _names(node)}
    offered = [node for node in _statements(new) if not retired(node)]
    # Imports may be sorted, and dropped once nothing needs them; the tests would show a lack.
    old_imports = {ast.dump(node) for node in awaited if _is_import(node)}
    awaited = [node for node in awaited if not _is_import(node)]
    for node in (each for each in offered if ast.dump(each) not in old_imports):
        if awaited and _same_or_stronger(test_id, awaited[0], node, in_use, is_retired):
            awaited.pop(0)
        elif not _is_harmless(node, taken):
            return False
    return not awaited


def _same_or_stronger(
    test_id: str, old: ast.stmt, new: ast.stmt, in_use: set[str], is_retired: Callable[[str], bool]
) -> bool:
    if ast.dump(old) == ast.dump(new):
        return True
    if not isinstance(old, ast.ClassDef | Function) or not isinstance(new, ast.ClassDef | Function):
        return False
    if _header(old) != _header(new):
        return False
    if isinstance(old, ast.ClassDef):
        return _block_kept(f"{test_id}::{old.name}", old.body, new.body, in_use, is_retired)
    # What comes after the last of a test's statements cannot stop them from running.
    kept, grown = list(_statements(old.body)), list(_statements(new.body))
    return old.name.startswith("test") and list(map(ast.dump, grown[: len(kept)])) == list(
        map(ast.dump, kept)
    )


def _is_harmless(node: ast.stmt, taken: set[str]) -> bool:
    """A new name that nothing old uses, and that pytest gives no meaning to."""
    if not _names(node) or "autouse" in ast.dump(node):
        return False
    special = ("pytest_", "pytestmark", "setup", "teardown", "__", "*", "load_tests", "run")
    is_assertion = isinstance(node, Function) and node.name.startswith(("assert", "fail"))
    return not is_assertion and not any(
        name in taken or name.lower().startswith(special) for name in _names(node)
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


def _header(node: ast.ClassDef | Function) -> list[str]:
    parts = [*node.bases, *node.keywords] if isinstance(node, ast.ClassDef) else [node.args]
    return [type(node).__name__, node.name, *map(ast.dump, [*node.decorator_list, *parts])]
