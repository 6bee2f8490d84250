"""Moves a pytest file's answers out of its tables and variables, into the asserts that use them.

Only there can they be lifted out. A name is replaced only if it is used for nothing else.
"""

import ast
import copy
import itertools
from collections import Counter
from collections.abc import Iterator

from devfarm.core.trees.python_tests import Function
from devfarm.core.workbench.probes.literals import called_name, is_literal
from devfarm.core.workbench.probes.observations import built_in_error

CASE = "__case"
_MOST_CASES = 1000

Row = list[ast.stmt]


def inline_answers(module: ast.Module) -> None:
    _inline_names(module)
    functions = [node for node in ast.walk(module) if isinstance(node, Function)]
    fixture_needs = {
        argument.arg
        for function in functions
        if "fixture" in "".join(map(ast.unparse, function.decorator_list))
        for argument in function.args.args
    }
    classes = [node for node in module.body if isinstance(node, ast.ClassDef)]
    scopes: list[ast.Module | ast.ClassDef] = [module, *classes]
    for scope in scopes:
        scope.body = [
            case for node in scope.body for case in _cases(node, fixture_needs, scope is module)
        ]
    for function in [node for node in ast.walk(module) if isinstance(node, Function)]:
        _inline_names(function)
        function.body = [each for node in function.body for each in _unrolled(node)]
        _inline_names(function)
    ast.fix_missing_locations(module)


def _cases(node: ast.stmt, fixture_needs: set[str], in_module: bool) -> list[ast.stmt]:
    """A parametrised test as one plain test for each case."""
    if not isinstance(node, Function):
        return [node]
    marks = [each for each in node.decorator_list if called_name(each) == "parametrize"]
    tables = [_parameters(mark) for mark in marks]
    if not marks or not all(tables):
        return [node]
    cases = list(itertools.islice(itertools.product(*tables), _MOST_CASES + 1))
    names = {name for row in cases[0] for each in row for name in _bound(each)}
    # In a class, a table may use names that a method's body cannot see.
    local_values = not in_module and not all(_is_answer(mark.args[1]) for mark in marks)  # type: ignore[attr-defined]
    if len(cases) > _MOST_CASES or local_values or _feeds_a_fixture(node, names, fixture_needs):
        return [node]
    tests: list[ast.stmt] = []
    for number, rows in enumerate(cases):
        test = copy.deepcopy(node, {id(mark): mark for mark in marks})
        test.name += f"{CASE}{number}"
        test.decorator_list = [each for each in test.decorator_list if each not in marks]
        test.args.args = [each for each in test.args.args if each.arg not in names]
        test.body[:0] = [each for row in rows for each in copy.deepcopy(row)]
        tests.append(test)
    return tests


def _feeds_a_fixture(test: Function, names: set[str], fixture_needs: set[str]) -> bool:
    """A column that the test does not use may be for a fixture in conftest.py."""
    arguments = {each.arg for each in test.args.args} - {"self"}
    used = {each.id for node in test.body for each in ast.walk(node) if isinstance(each, ast.Name)}
    return bool(names & fixture_needs or names - arguments or (names - used and arguments - names))


def _parameters(mark: ast.expr) -> list[Row]:
    """Empty if the table is not written out, or does more than hold values."""
    match mark:
        case ast.Call(_, [names, ast.List(rows) | ast.Tuple(rows)], keywords) if is_literal(
            names
        ) and all(keyword.arg == "ids" for keyword in keywords):
            written = ast.literal_eval(names)
        case _:
            return []
    listed = (
        [name.strip() for name in written.split(",") if name.strip()]
        if isinstance(written, str)
        else written
    )
    bare = isinstance(written, str) and "," not in written
    table = []
    for row in rows:
        if isinstance(row, ast.Call) and called_name(row) == "param":
            cells = row.args if all(keyword.arg == "id" for keyword in row.keywords) else []
        else:
            cells = [row] if bare else getattr(row, "elts", [])
        if len(cells) != len(listed) or any(
            isinstance(each, ast.Starred) for each in (row, *cells)
        ):
            return []
        table.append([_assignment(name, cell) for name, cell in zip(listed, cells, strict=True)])
    return table


def _unrolled(node: ast.stmt) -> list[ast.stmt]:
    match node:
        case ast.For(target, ast.List(rows) | ast.Tuple(rows), body, []) if (
            0 < len(rows) <= _MOST_CASES
            and _is_answer(node.iter)
            and not any(isinstance(each, ast.Break | ast.Continue) for each in ast.walk(node))
        ):
            turns = [[*_unpacked(target, row), *copy.deepcopy(body)] for row in rows]
            return [each for turn in turns for each in turn]
    return [node]


def _unpacked(target: ast.expr, value: ast.expr) -> Row:
    names, cells = getattr(target, "elts", []), getattr(value, "elts", [])
    if names and len(names) == len(cells) and all(isinstance(name, ast.Name) for name in names):
        return [_assignment(name.id, cell) for name, cell in zip(names, cells, strict=True)]
    return [ast.copy_location(ast.Assign([copy.deepcopy(target)], value), value)]


def _assignment(name: str, value: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), value)


def _inline_names(scope: ast.Module | Function) -> None:
    assignments = {node: found for node in scope.body if (found := _constant(node))}
    # Where a name is given its value, and where it is an answer.
    harmless = set(_names_used_as_answers(scope)) | {
        each
        for node in assignments
        for each in ast.walk(node)
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
    }
    names = Counter(name for name, _ in assignments.values())
    inlined = set(names)
    if isinstance(scope, ast.Module):
        inlined -= {name for name in names if names[name] > 1 or name.startswith("__")}
    for node in ast.walk(scope):
        if isinstance(node, ast.Name) and node not in harmless:
            inlined.discard(node.id)
        elif isinstance(node, ast.arg):
            inlined.discard(node.arg)
    shared = _looped_over_and_used(scope)
    inlined -= {name for name, rows in assignments.values() if name in shared and _can_change(rows)}
    # A function may use a module's constant that is assigned below it.
    values = dict(assignments.values()) if isinstance(scope, ast.Module) else {}
    values = {name: value for name, value in values.items() if name in inlined}
    body: list[ast.stmt] = []
    for statement in scope.body:
        if statement in assignments and assignments[statement][0] in inlined:
            values.update([assignments[statement]])
        else:
            body.append(_Substitution(values).visit(statement))
    scope.body = body or [ast.Pass()]


def _looped_over_and_used(scope: ast.AST) -> set[str]:
    uses = Counter(each.id for each in ast.walk(scope) if isinstance(each, ast.Name))
    tables = (getattr(each, "iter", None) for each in ast.walk(scope))
    # Its assignment and the loop are two.
    return {each.id for each in tables if isinstance(each, ast.Name) and uses[each.id] > 2}


def _can_change(rows: ast.expr) -> bool:
    cells = (each for row in ast.iter_child_nodes(rows) for each in ast.walk(row))
    return any(isinstance(cell, ast.List | ast.Dict | ast.Set) for cell in cells)


def _constant(node: ast.stmt) -> tuple[str, ast.expr] | None:
    match node:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
            ast.Name(name), _, ast.expr() as value
        ) if _is_answer(value):
            return name, value
    return None


def _is_answer(node: ast.expr) -> bool:
    if isinstance(node, ast.List | ast.Tuple):
        return all(map(_is_answer, node.elts))
    if isinstance(node, ast.Call) and called_name(node) == "param":
        return all(map(_is_answer, node.args))
    return is_literal(node) or bool(isinstance(node, ast.Name) and built_in_error(node.id))


def _names_used_as_answers(scope: ast.AST) -> Iterator[ast.Name]:
    for node in ast.walk(scope):
        if isinstance(node, ast.Assert):
            places = [each for test in ast.walk(node.test) for each in _sides(test)]
            yield from (
                each for each in ast.walk(node.msg or ast.Pass()) if isinstance(each, ast.Name)
            )
        elif isinstance(node, ast.For):
            places = [node.iter]
        elif isinstance(node, ast.Call) and called_name(node) in ("parametrize", "raises"):
            places = [*node.args, *(keyword.value for keyword in node.keywords)]
        else:
            continue
        for place in places:
            yield from _plain_names(place)


def _sides(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Compare(left, [ast.Eq() | ast.Is() | ast.IsNot()], [right]):
            return [left, right]
        case ast.Call(ast.Name("abs"), [ast.BinOp(left, ast.Sub(), right)]):
            return [left, right]
        case ast.Call(_, [left, right]) if called_name(node) == "isclose":
            return [left, right]
    return []


def _plain_names(node: ast.expr) -> Iterator[ast.Name]:
    """The names that the expression merely holds. One that it passes to a call could be changed."""
    if isinstance(node, ast.Name):
        yield node
    elif isinstance(node, ast.List | ast.Tuple | ast.Set | ast.Dict | ast.UnaryOp | ast.BinOp):
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                yield from _plain_names(child)
    elif isinstance(node, ast.Call) and called_name(node) == "approx":
        for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
            yield from _plain_names(argument)


def _bound(node: ast.stmt) -> list[str]:
    return [target.id for target in getattr(node, "targets", [])]


class _Substitution(ast.NodeTransformer):
    def __init__(self, values: dict[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return copy.deepcopy(self._values[node.id]) if node.id in self._values else node
