"""Writes checks as TestCase classes, which pytest, unittest and Django all run."""

import ast
import builtins
import re
import textwrap
from collections.abc import Collection, Sequence

from devfarm.core.examples.commands import Command
from devfarm.core.examples.python import Example, parse_examples
from devfarm.core.trees.python_tests import Function, is_test_function, rename_repeated_tests
from devfarm.core.workbench.probes.expectations import imported_names
from devfarm.core.workbench.probes.literals import NotLiteralError, shown_literal
from devfarm.core.workbench.probes.margins import Margins
from devfarm.gateway.repository.ordinary_tests.places import NewFile, Project
from devfarm.gateway.repository.ordinary_tests.python_tools import (
    import_path,
    python_setting,
    source_folders,
)
from devfarm.gateway.repository.ordinary_tests.rendering import rendered
from devfarm.v1.checks_pb2 import Check


def examples_file(project: Project, checks: Sequence[Check]) -> NewFile:
    setting = python_setting(project)
    sources = (each.source for check in checks for each in parse_examples(check.source))
    text = rendered(
        "examples.py",
        tests=[_statements(check, project.printed) for check in checks],
        import_path=import_path(project, setting, ast.parse("".join(sources))),
        # Under any other, Django would give the examples the real database.
        cases="django.test" if setting.uses_django else "unittest",
    )
    return NewFile(setting.place, f"{project.name}_examples", text, setting.doubt, setting.harm)


def commands_file(project: Project, blocks: Sequence[Sequence[Command]]) -> NewFile:
    setting, roots = python_setting(project), source_folders(project)
    text = rendered("commands.py", blocks=blocks, depth=setting.depth, roots=roots)
    return NewFile(setting.place, f"{project.name}_commands", text, setting.doubt, setting.harm)


def hidden_file(project: Project, check: Check) -> NewFile:
    setting, module = python_setting(project), ast.parse(check.source)
    text = f"{ast.unparse(module)}\n" if rename_repeated_tests(module) else check.source
    text = _with_opening(text, import_path(project, setting, module))
    if setting.uses_pytest:
        return NewFile(setting.place, project.name, text, setting.doubt, setting.harm)
    if (tests := _plain_tests(module)) is None:
        # A name that pytest takes, and that unittest passes over.
        place = setting.place._replace(naming="{}_test.py")
        is_taken = re.search(r"\s(-p|--pattern)", project.run.order.project.test_command)
        harm = "it needs pytest" if is_taken or place == setting.place else setting.harm
        return NewFile(place, f"sealed_{project.name}", text, "it needs pytest", harm)
    text += rendered("load_tests.py", tests=tests) if tests else ""
    return NewFile(setting.place, project.name, text, setting.doubt, setting.harm)


def _with_opening(source: str, opening: str) -> str:
    """Nothing may stand before an import from `__future__`."""
    imports = (node for node in ast.parse(source).body if isinstance(node, ast.ImportFrom))
    end = max((node.end_lineno or 0 for node in imports if node.module == "__future__"), default=0)
    lines = source.split("\n")
    return "\n".join([*lines[:end], *filter(None, [opening]), *lines[end:]])


def _plain_tests(module: ast.Module) -> list[str] | None:
    """Those outside a TestCase, as callables. None if it takes pytest to run them."""
    scopes = [("", module.body)] + [
        (f"{node.name}().", node.body)
        for node in module.body
        if isinstance(node, ast.ClassDef) and node.name.startswith("Test") and not node.bases
    ]
    functions = [(owner, n) for owner, body in scopes for n in body if isinstance(n, Function)]
    tests = [(owner, node) for owner, node in functions if is_test_function(node)]
    needs_pytest = (
        "pytest" in ast.unparse(module)
        or any(node.name.startswith(("setup", "teardown")) for _, node in functions)
        or any(isinstance(node, ast.AsyncFunctionDef) for _, node in tests)
        or any(len(node.args.args) > bool(owner) for owner, node in tests)
    )
    return None if needs_pytest else [owner + node.name for owner, node in tests]


def _statements(check: Check, printed: Collection[tuple[str, int]]) -> str:
    examples = parse_examples(check.source)
    imported = imported_names(ast.parse("".join(each.source for each in examples)))
    return "\n".join(
        _statement(each, (check.check_id, each.line) in printed, imported) for each in examples
    )


def _statement(example: Example, is_printed: bool, imported: Collection[str]) -> str:
    code, want = ast.parse(example.source), example.want.strip()
    source = ast.unparse(code)
    if example.exception:
        body = textwrap.indent(source, "    ")
        if hasattr(builtins, example.exception) or example.exception.partition(".")[0] in imported:
            return f"with self.assertRaises({example.exception}):\n{body}"
        name = example.exception.rpartition(".")[2]
        return (
            f"with self.assertRaises(BaseException) as _raised:\n{body}\n"
            f"self.assertIn({name!r}, [c.__name__ for c in _raised.exception.__class__.__mro__])"
        )
    if not want:
        return source
    *before, last = code.body
    if is_printed or not isinstance(last, ast.Expr):
        if isinstance(last, ast.Expr):
            source = "\n".join([*map(ast.unparse, before), f"self.display({ast.unparse(last)})"])
        captured = f"with self.captured() as _printed:\n{textwrap.indent(source, '    ')}\n"
        return captured + _shows("_printed.getvalue()", example)
    return "\n".join([*map(ast.unparse, before), _assertion(last.value, example)])


def _assertion(probe: ast.expr, example: Example) -> str:
    try:
        value = shown_literal(example.want)
    except NotLiteralError:
        return _shows(f"repr({ast.unparse(probe)})", example)
    answer = _approximate(ast.parse(example.want.strip(), mode="eval").body, Margins(example.want))
    is_singleton = value is None or isinstance(value, bool)
    method = ast.Name("self.assertIs" if is_singleton else "self.assertEqual")
    return ast.unparse(ast.Call(method, [probe, answer], []))


def _approximate(answer: ast.expr, margins: Margins) -> ast.expr:
    if isinstance(answer, ast.List | ast.Tuple):
        answer.elts = [_approximate(each, margins) for each in answer.elts]
    elif isinstance(answer, ast.Dict):
        answer.values = [_approximate(each, margins) for each in answer.values]
    elif isinstance(number := shown_literal(ast.unparse(answer)), float | complex):
        margin = ast.Constant(margins.of(number.real) + margins.of(number.imag))
        return ast.Call(ast.Name("_Near"), [answer, margin], [])
    return answer


def _shows(text: str, example: Example) -> str:
    want = example.want.rstrip()
    if flags := sum(flag for flag, on in example.options.items() if on):
        return f"self.assertShows({text}, {want!r}, {flags})"
    return f"self.assertEqual({text}.rstrip(), {want.replace('<BLANKLINE>', '')!r})"
