"""Finds the function that a task leaves to be filled in: a signature and a docstring, no more."""

import ast
import builtins
import re
from collections.abc import Iterator
from typing import NamedTuple

from devfarm.core.spec import code_blocks
from devfarm.execution.edits.indents import indent_of
from devfarm.execution.edits.lines import split_lines
from devfarm.execution.edits.losses import parse_python
from devfarm.execution.edits.python import bound_names, python_names

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Stub(NamedTuple):
    name: str
    # The signature, and any code that must come before it.
    head: str
    docstring: str
    indent: str


def stub_of(description: str, present: str) -> Stub | None:
    """In the target, which now holds `present`, or in the task if the target is new."""
    return _in_file(present, description) if present.strip() else _in_task(description)


def _in_task(description: str) -> Stub | None:
    blocks = code_blocks(description, "python")
    if len(blocks) != 1 or not (module := parse_python(blocks[0])):
        return None
    # Anything after it would be lost, and a method may only show an interface to implement.
    unwritten = list(_unwritten(module))
    if not unwritten or unwritten != module.body[-1:] or _lacks_an_import(module, unwritten[0]):
        return None
    return _stub(split_lines(blocks[0]), unwritten[0], 0)


def _in_file(present: str, description: str) -> Stub | None:
    if not (module := parse_python(present)):
        return None
    words = set(re.findall(r"\w+", description))
    named = [each for each in _unwritten(module) if each.name in words]
    if len(named) != 1 or named[0] not in module.body or named[0].decorator_list:
        return None
    # The work may lie in another definition, and this one be a hook that is meant to be empty.
    in_code_font = set(re.findall(r"`(?:\w+\.)*(\w+)", description))
    if in_code_font & {name.rpartition(".")[2] for name in python_names(module)} - {named[0].name}:
        return None
    return _stub(split_lines(present), named[0], named[0].lineno - 1)


def _unwritten(module: ast.Module) -> Iterator[_Function]:
    for node in ast.walk(module):
        if isinstance(node, _Function) and ast.get_docstring(node):
            match node.body[1:]:
                case (
                    []
                    | [ast.Pass() | ast.Expr(ast.Constant())]
                    | [
                        ast.Raise(
                            ast.Name("NotImplementedError")
                            | ast.Call(ast.Name("NotImplementedError"))
                        )
                    ]
                ):
                    yield node


def _stub(lines: list[str], function: _Function, start: int) -> Stub | None:
    docstring = function.body[0]
    written = lines[docstring.lineno - 1 : docstring.end_lineno]
    indent = indent_of(written[0])
    if len(indent) != docstring.col_offset:  # it shares the signature's line
        return None
    head = "\n".join(lines[start : docstring.lineno - 1])
    return Stub(function.name, head, "\n".join(written), indent)


def _lacks_an_import(module: ast.Module, function: _Function) -> bool:
    """A model that goes on from the signature could not add one above it."""
    parts = filter(None, [function.args, function.returns, *function.decorator_list])
    used = {node.id for part in parts for node in ast.walk(part) if isinstance(node, ast.Name)}
    return bool(used - bound_names(module) - vars(builtins).keys())
