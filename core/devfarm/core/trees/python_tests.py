"""The tests that a Python file holds, read from its syntax."""

import ast
import functools
import re
import warnings
from dataclasses import dataclass

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = ast.ClassDef | Function


@dataclass(frozen=True)
class PythonTests:
    # As pytest takes them: plain functions, and the methods of plain classes.
    functions: bool = False
    # Classes that may be a TestCase.
    cases: bool = False
    load_tests: bool = False
    # Whether running the file asserts something.
    script: bool = False
    # Whether it imports pytest, or has an `assert`, which only pytest explains and guards.
    suits_pytest: bool = False
    # Whether it has a test that source could not be mistaken for.
    is_sure: bool = False
    # Whether it defines something for others to use.
    has_source: bool = False

    def __bool__(self) -> bool:
        return self.functions or self.cases or self.load_tests or self.script


@functools.lru_cache(maxsize=1024)
def python_tests(source: bytes) -> PythonTests:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # It may be for a newer Python than this one.
        found = bool(re.search(rb"(?m)^\s*(async +)?def test", source))
        return PythonTests(functions=found, suits_pytest=True, is_sure=found, has_source=not found)
    nodes = [each for node in module.body for each in _unconditional(node)]
    defined = [node for node in nodes if isinstance(node, Definition)]
    functions = [node for node in defined if is_test_function(node)]
    cases = [node for node in defined if _is_case(node)]
    plain = [node for node in defined if _has_tests(node) and node not in cases]
    loaders = [node for node in defined if node.name == "load_tests"]
    uses_pytest = bool(re.search(rb"(?m)^\s*(import|from) pytest", source))
    acts = any(isinstance(node, ast.Assert | ast.For) or _is_call(node) for node in nodes)
    script = acts and bool(re.search(rb"\bassert\b|\b(doctest|unittest|pytest)\.", source))
    needs_nothing = any(isinstance(each, Function) and not each.args.args for each in functions)
    others = {*defined} - {*functions, *cases, *plain, *loaders}
    return PythonTests(
        functions=bool(functions or plain),
        cases=bool(cases),
        load_tests=bool(loaders),
        script=script,
        suits_pytest=uses_pytest or bool(re.search(rb"(?m)^\s*assert ", source)),
        is_sure=bool(cases or plain or loaders or needs_nothing or (functions and uses_pytest)),
        has_source=any(not each.name.startswith("_") and not _is_fixture(each) for each in others),
    )


def is_test_function(node: ast.AST) -> bool:
    """One that takes something and returns something is source, as `test_fit(a, b)` may be."""
    if not (isinstance(node, Function) and node.name.startswith("test")):
        return False
    returns = isinstance(last := node.body[-1], ast.Return) and last.value is not None
    return not (returns and any(each.arg != "self" for each in node.args.args))


def _unconditional(node: ast.stmt) -> list[ast.stmt]:
    if isinstance(node, ast.If | ast.Try | ast.With):
        inner = [*node.body, *getattr(node, "orelse", [])]
        return [each for child in inner for each in _unconditional(child)]
    return [node]


def _is_case(node: ast.stmt) -> bool:
    if not isinstance(node, ast.ClassDef):
        return False
    bases = [name for name in map(ast.unparse, node.bases) if name != "object"]
    return any("Test" in name for name in bases) or (bool(bases) and _has_tests(node))


def _has_tests(node: ast.stmt) -> bool:
    is_named = isinstance(node, ast.ClassDef) and "Test" in node.name
    return is_named and any(map(is_test_function, getattr(node, "body", [])))


def _is_call(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)


def _is_fixture(node: Definition) -> bool:
    is_hook = node.name.lower().startswith(("setup", "teardown"))
    return is_hook or "fixture" in "".join(map(ast.unparse, node.decorator_list))


def rename_repeated_tests(module: ast.Module) -> bool:
    """Python keeps only the last test of a name, so the others add their line. True if any did."""
    renamed = False
    for scope in [node for node in ast.walk(module) if isinstance(node, ast.Module | ast.ClassDef)]:
        last = {node.name: node for node in scope.body if isinstance(node, Definition)}
        body: list[ast.stmt] = []
        for node in scope.body:
            body.append(node)
            if (
                isinstance(node, Definition)
                and last[node.name] is not node
                and _is_named_as_test(node)
            ):
                name, node.name, renamed = node.name, f"{node.name}_line_{node.lineno}", True
                if isinstance(node, ast.ClassDef):
                    # A class further down may inherit from it.
                    alias = ast.Assign(
                        [ast.Name(name, ast.Store())], ast.Name(node.name, ast.Load())
                    )
                    body.append(ast.fix_missing_locations(ast.copy_location(alias, node)))
        scope.body = body
    return renamed


def _is_named_as_test(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        return node.name.startswith("Test") or any(map(_is_named_as_test, node.body))
    return isinstance(node, Definition) and node.name.startswith("test")
