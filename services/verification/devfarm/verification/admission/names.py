"""The names in a check's Python, read without running it."""

import ast
import builtins
from collections.abc import Iterator

from devfarm.core.examples.python import parse_examples
from devfarm.v1.checks_pb2 import FORM_EXAMPLES, Check


def code_of(check: Check) -> ast.Module:
    if check.form == FORM_EXAMPLES:
        return ast.parse("".join(example.source for example in parse_examples(check.source)))
    return ast.parse(check.source)


def used_names(code: ast.Module) -> set[str]:
    names = (node for node in ast.walk(code) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Load)}


def imports(code: ast.Module) -> Iterator[tuple[str, str]]:
    """Each name that is imported, and its module."""
    for node in ast.walk(code):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = alias.asname or alias.name.partition(".")[0]
                yield name, getattr(node, "module", None) or alias.name


def undefined_names(code: ast.Module) -> list[str]:
    bound = {*dir(builtins), "_", "__file__", *(name for name, _ in imports(code))}
    for node in ast.walk(code):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bound.add(node.id)
        elif not isinstance(node, ast.alias):
            bound.add(getattr(node, "name", None) or getattr(node, "arg", ""))
    return sorted(used_names(code) - bound)
