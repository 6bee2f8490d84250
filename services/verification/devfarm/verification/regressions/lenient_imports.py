"""Lets a Python test file load although it imports a name that is not written yet."""

import ast
import copy
from collections.abc import Collection, Iterator
from contextlib import suppress

from devfarm.core.trees import Trees


def with_lenient_imports(trees: Trees, tree: str, paths: Collection[str]) -> str:
    changed = {}
    for path, source in trees.read(tree, [p for p in paths if p.endswith(".py")]).items():
        with suppress(SyntaxError, ValueError, RecursionError):
            module = ast.parse(source)
            module.body = [each for node in module.body for each in _lenient(node)]
            changed[path] = trees.store(ast.unparse(ast.fix_missing_locations(module)).encode())
    return trees.changed(tree, changed)


def _lenient(node: ast.stmt) -> Iterator[ast.stmt]:
    if not isinstance(node, ast.Import | ast.ImportFrom) or "__future__" in ast.unparse(node):
        yield node
        return
    for name in node.names:
        one = copy.copy(node)
        one.names = [name]
        # Bound all the same, for a decorator's table that only mentions it.
        bound = (name.asname or name.name).partition(".")[0].replace("*", "_")
        yield from ast.parse(f"try: {ast.unparse(one)}\nexcept ImportError: {bound} = None").body
