"""Rewrites a pytest file so that its answers stay outside the sandbox.

`assert f(2) == 4` becomes `observe(7, f(2))`, and what site 7 should give is kept here.
"""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from types import UnionType
from typing import TypeGuard

from devfarm.core.trees.python_tests import Definition, Function, rename_repeated_tests
from devfarm.core.workbench.probes.expectations import (
    Expectation,
    imported_names,
    judges_itself,
    raising,
    split_assertion,
)
from devfarm.core.workbench.probes.literals import called_name, is_literal, literal
from devfarm.core.workbench.probes.observations import built_in_error
from devfarm.verification.lifting.inlining import inline_answers

_PROBE = "__devfarm_probe__"
# Ways to fail a test other than `assert`, whose expectations stay beside the code under test.
_ASSERTING = re.compile(r"_*assert.*|fail.*|raises|warns|deprecated_call|match", re.IGNORECASE)


@dataclass(frozen=True)
class Site:
    # The probe with its expectation, in words.
    expected: str
    expectation: Expectation
    line: int


@dataclass(frozen=True)
class LiftedTest:
    line: int
    # The sites that must be observed, whatever the code under test does.
    required: frozenset[int]
    sealed: bool


@dataclass(frozen=True)
class LiftedFile:
    source: str
    sites: dict[int, Site]
    tests: dict[str, LiftedTest]


@dataclass(eq=False)
class _Body:
    """What one function, or the module itself, checks."""

    required: set[int] = field(default_factory=set)
    always_calls: set[str] = field(default_factory=set)
    mentions: set[str] = field(default_factory=set)
    # Whether any expectation is left in it, or is observed only on some paths.
    leaky: bool = False
    has_sites: bool = False


def lift(source: str | bytes, first_site: int = 0) -> LiftedFile:
    """Files that run together must not share the numbers of their sites."""
    module = ast.parse(source)
    rename_repeated_tests(module)
    inline_answers(module)
    lifter = _Lifter(module, first_site)
    at_import = lifter.lift_body(module)
    bodies = {function: lifter.lift_body(function) for function in _functions(module)}
    by_name: dict[str, list[_Body]] = defaultdict(list)
    for function, body in bodies.items():
        by_name[function.name].append(body)
    tests = {
        name: _lifted_test(function.lineno, [at_import, bodies[function]], by_name)
        for name, function in tests_in(module).items()
    }
    return LiftedFile(ast.unparse(ast.fix_missing_locations(module)), lifter.sites, tests)


def tests_in(module: ast.Module) -> dict[str, Function]:
    """The tests that pytest will find, by the part of their id after the file's name."""
    tests: dict[str, Function] = {}
    for node in module.body:
        if isinstance(node, ast.ClassDef):
            if node.name.startswith("Test") or "TestCase" in "".join(map(ast.unparse, node.bases)):
                tests |= {f"{node.name}::{each.name}": each for each in filter(_is_test, node.body)}
        elif _is_test(node):
            tests[node.name] = node
    return tests


def _is_test(node: ast.stmt) -> TypeGuard[Function]:
    return (
        isinstance(node, Function)
        and node.name.startswith("test")
        and "fixture" not in "".join(map(ast.unparse, node.decorator_list))
    )


def _functions(module: ast.Module) -> Iterator[Function]:
    for node in module.body:
        members = node.body if isinstance(node, ast.ClassDef) else [node]
        yield from (member for member in members if isinstance(member, Function))


def _lifted_test(line: int, own: list[_Body], by_name: dict[str, list[_Body]]) -> LiftedTest:
    # A name that two classes share could be either function.
    certain = _reached(
        own,
        lambda body: (by_name[name][0] for name in body.always_calls if len(by_name[name]) == 1),
    )
    possible = _reached(
        own, lambda body: (each for name in body.mentions for each in by_name[name])
    )
    required = frozenset(site for body in certain for site in body.required)
    uncertain = any(body.has_sites for body in possible - certain)
    sealed = bool(required) and not uncertain and not any(body.leaky for body in possible)
    return LiftedTest(line, required, sealed)


def _reached(start: list[_Body], leads_to: Callable[[_Body], Iterable[_Body]]) -> set[_Body]:
    reached, newest = set(start), set(start)
    while newest:
        newest = {each for body in newest for each in leads_to(body)} - reached
        reached |= newest
    return reached


class _Lifter:
    def __init__(self, module: ast.Module, first_site: int) -> None:
        self.sites: dict[int, Site] = {}
        self._first_site = first_site
        self._imported = imported_names(module)
        self._caught: set[str] = set()
        for node in ast.walk(module):
            if _catches(node):
                self._caught |= {called_name(each) for each in ast.walk(node)}
            if isinstance(node, ast.Module | Definition) and ast.get_docstring(node):
                node.body[0] = ast.Expr(ast.Constant(""))  # it may give an answer away

    def lift_body(self, scope: ast.Module | Function) -> _Body:
        body = _Body()
        if isinstance(scope, ast.Module):
            scope.body = self._block(scope.body, body, certain=True)
            own = [node for node in scope.body if not isinstance(node, Definition)]
        else:
            # A caller may catch this function's AssertionError, so there must be one to catch.
            if scope.name not in self._caught:
                is_generator = _contains(scope, ast.Yield | ast.YieldFrom)
                scope.body = self._block(scope.body, body, certain=not is_generator)
            own = scope.body
            body.mentions |= {argument.arg for argument in scope.args.args}
        for node in (each for statement in own for each in ast.walk(statement)):
            body.mentions.add(getattr(node, "id", None) or getattr(node, "attr", ""))
            body.leaky |= isinstance(node, ast.Assert | ast.Raise) or bool(
                _ASSERTING.fullmatch(called_name(node))
            )
        return body

    def _block(self, block: list[ast.stmt], body: _Body, *, certain: bool) -> list[ast.stmt]:
        lifted: list[ast.stmt] = []
        for node in block:
            if isinstance(node, ast.Assert):
                lifted += self._assertion(node.test, node.lineno, body, certain)
                continue
            lifted.append(node)
            if isinstance(node, ast.With | ast.AsyncWith) and _catches(node):
                self._raises(node, body, certain)
            elif isinstance(node, ast.With | ast.AsyncWith) or (
                isinstance(node, ast.Try) and not _catches(node)
            ):
                node.body = self._block(node.body, body, certain=certain)
            elif isinstance(node, ast.If | ast.For | ast.AsyncFor | ast.While):
                node.body = self._block(node.body, body, certain=False)
                node.orelse = node.orelse and self._block(node.orelse, body, certain=False)
            elif isinstance(node, ast.Expr) and certain:
                call = node.value.value if isinstance(node.value, ast.Await) else node.value
                if isinstance(call, ast.Call) and re.fullmatch(
                    r"(self\.)?\w+", ast.unparse(call.func)
                ):
                    body.always_calls.add(called_name(call))
            certain &= isinstance(node, Definition) or not _contains(node, ast.Return)
        return lifted or [ast.Pass()]

    def _assertion(self, test: ast.expr, line: int, body: _Body, certain: bool) -> list[ast.stmt]:
        if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
            return [
                each for part in test.values for each in self._assertion(part, line, body, certain)
            ]
        if isinstance(test, ast.Constant) and test.value:
            return []
        if not (split := split_assertion(test)):
            # Without its message, which may spell out a lifted answer.
            return [ast.Assert(test)]
        probe, expectation = split
        body.leaky |= judges_itself(probe)
        site = self._site(ast.unparse(probe), expectation, line, body, certain)
        return [ast.Expr(_probe_call("observe", site, probe))]

    def _raises(self, node: ast.With | ast.AsyncWith, body: _Body, certain: bool) -> None:
        match node.items:
            case [ast.withitem(ast.Call(_, [kind], keywords) as call) as item] if (
                called_name(call) == "raises"
                and (name := self._error_name(kind))
                and all(each.arg == "match" and is_literal(each.value) for each in keywords)
            ):
                expectation = raising(name, literal(keywords[0].value) if keywords else None)
                probe = "; ".join(map(ast.unparse, node.body))
                site = self._site(probe, expectation, node.lineno, body, certain)
                item.context_expr = _probe_call("catching", site)

    def _error_name(self, kind: ast.expr) -> str:
        """Empty if the error cannot be told by its name."""
        first, dot, rest = ast.unparse(kind).partition(".")
        if first not in self._imported:
            return first if not dot and built_in_error(first) else ""
        name = self._imported[first] + dot + rest
        # The standard library's errors go by aliases, such as socket.timeout.
        is_plain = (
            re.fullmatch(r"[\w.]+", name) and name.partition(".")[0] not in sys.stdlib_module_names
        )
        return name if is_plain else ""

    def _site(self, probe: str, wanted: Expectation, line: int, body: _Body, certain: bool) -> int:
        number = self._first_site + len(self.sites)
        self.sites[number] = Site(f"{probe}: {wanted.text}", wanted, line)
        body.has_sites = True
        body.leaky |= not certain
        if certain:
            body.required.add(number)
        return number


def _probe_call(method: str, site: int, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(_PROBE, ast.Load()), method, ast.Load())
    return ast.Call(function, [ast.Constant(site), *arguments], [])


def _catches(node: ast.AST) -> bool:
    if isinstance(node, ast.With | ast.AsyncWith):
        catchers = ("raises", "assertRaises", "assertRaisesRegex", "suppress", "catching")
        return any(called_name(item.context_expr) in catchers for item in node.items)
    return isinstance(node, ast.Try | ast.TryStar) and bool(node.handlers)


def _contains(node: ast.AST, kind: type | UnionType) -> bool:
    return any(isinstance(each, kind) for each in ast.walk(node))
