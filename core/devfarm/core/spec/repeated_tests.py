"""Gives tests that share a name one each, since Python would keep only the last of them."""

import ast

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def rename_repeated_tests(module: ast.Module) -> bool:
    """Whether there were any. The last keeps the name, and the others add their line to it."""
    renamed = False
    for scope in [node for node in ast.walk(module) if isinstance(node, ast.Module | ast.ClassDef)]:
        last = {node.name: node for node in scope.body if isinstance(node, _Definition)}
        body: list[ast.stmt] = []
        for node in scope.body:
            body.append(node)
            if isinstance(node, _Definition) and last[node.name] is not node and _has_test(node):
                name, node.name, renamed = node.name, f"{node.name}_line_{node.lineno}", True
                if isinstance(node, ast.ClassDef):
                    # A class further down may inherit from it.
                    alias = ast.Assign(
                        [ast.Name(name, ast.Store())], ast.Name(node.name, ast.Load())
                    )
                    body.append(ast.fix_missing_locations(ast.copy_location(alias, node)))
        scope.body = body
    return renamed


def _has_test(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        return node.name.startswith("Test") or any(map(_has_test, node.body))
    return isinstance(node, _Definition) and node.name.startswith("test")
