"""Writes a run's sealed checks out as test files that need nothing of devfarm's."""

import ast
import builtins
import json
import shlex
import textwrap
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

import jinja2

from devfarm.core.examples.commands import parse_commands
from devfarm.core.examples.node import NODE_LANGUAGES
from devfarm.core.examples.python import Example, parse_examples
from devfarm.core.paths import language_of
from devfarm.core.trees.python_tests import rename_repeated_tests
from devfarm.core.workbench.probes.commands import IN_TERMINAL_ORDER
from devfarm.core.workbench.probes.expectations import imported_names
from devfarm.core.workbench.probes.literals import NotLiteralError, shown_literal
from devfarm.core.workbench.probes.margins import Margins
from devfarm.core.workbench.probes.node_code import Modules
from devfarm.core.workbench.probes.results import trimmed
from devfarm.gateway.repository.node_tests import node_test
from devfarm.v1.checks_pb2 import FORM_COMMANDS, FORM_EXAMPLES, FORM_PYTEST, Check
from devfarm.v1.run_pb2 import Run
from devfarm.v1.verdict_pb2 import Verdict

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "test_templates"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {
    "python": repr,
    "javascript": json.dumps,
    "shell": shlex.quote,
    "trimmed": trimmed,
}
# Python allows these only outside a function.
_TEMPLATES.tests["star_import"] = lambda line: line.endswith(" import *")


def files_of_tests(
    run: Run, verdict: Verdict, paths: Collection[str], package_json: str
) -> Iterator[tuple[str, str]]:
    """Each file's path and text. `paths` are the project's files."""
    name = run.plan.tasks[0].input.task_id.removesuffix("-1").replace("-", "_")
    # Without a folder of tests, only a test at the root can import a module at the root.
    folder = next((f for f in ("tests/", "test/") if any(p.startswith(f) for p in paths)), "")

    root = ".." if folder else "."
    printed = {(each.check_id, each.line) for each in verdict.results if each.printed}

    def of_form(form: int) -> list[Check]:
        return [check for check in run.plan.checks if check.form == form]

    for check in of_form(FORM_PYTEST):
        module = ast.parse(check.source)
        source = f"{ast.unparse(module)}\n" if rename_repeated_tests(module) else check.source
        yield f"{folder}test_{name}.py", source
    if checks := of_form(FORM_EXAMPLES):
        tests = [_statements(check, printed) for check in checks]
        yield f"{folder}test_{name}_examples.py", _rendered("examples.py", tests=tests)
    for form, language in NODE_LANGUAGES.items():
        # A file for each, as their imports may clash.
        for check in of_form(form):
            test = node_test(check, Modules(paths, package_json, root), printed)
            ending = "mts" if language == "typescript" else "mjs"
            yield f"{folder}{name}_examples.test.{ending}", _rendered("examples.mjs", **test)
    if checks := of_form(FORM_COMMANDS):
        languages = {language_of(task.input.target_path) for task in run.plan.tasks}
        if "python" in languages:
            path = f"{folder}test_{name}_commands.py"
        elif languages & {"javascript", "typescript"}:
            path = f"{folder}{name}.test.mjs"
        else:
            path = f"{folder}{name}.test.sh"
        blocks = [parse_commands(check.source) for check in checks]
        template = f"commands{PurePosixPath(path).suffix}"
        yield path, _rendered(template, blocks=blocks, root=root, in_order=IN_TERMINAL_ORDER)


def _rendered(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.j2").render(values)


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
            return f"with pytest.raises({example.exception}):\n{body}"
        name = example.exception.rpartition(".")[2]
        return (
            f"with pytest.raises(BaseException) as raised:\n{body}\n"
            f"assert {name!r} in [kind.__name__ for kind in raised.type.__mro__]"
        )
    if not want:
        return source
    *before, last = code.body
    if is_printed or not isinstance(last, ast.Expr):
        if isinstance(last, ast.Expr):
            source = "\n".join([*map(ast.unparse, before), f"sys.displayhook({ast.unparse(last)})"])
        return f"capsys.readouterr()\n{source}\n" + _shows("capsys.readouterr().out", example)
    return "\n".join([*map(ast.unparse, before), _assertion(last.value, example)])


def _assertion(probe: ast.expr, example: Example) -> str:
    try:
        value = shown_literal(example.want)
    except NotLiteralError:
        return _shows(f"repr({ast.unparse(probe)})", example)
    answer = _approximate(ast.parse(example.want.strip(), mode="eval").body, Margins(example.want))
    is_singleton = value is None or isinstance(value, bool)
    comparison = ast.Compare(probe, [ast.Is() if is_singleton else ast.Eq()], [answer])
    return ast.unparse(ast.Assert(comparison))


def _approximate(answer: ast.expr, margins: Margins) -> ast.expr:
    if isinstance(answer, ast.List | ast.Tuple):
        answer.elts = [_approximate(each, margins) for each in answer.elts]
    elif isinstance(answer, ast.Dict):
        answer.values = [_approximate(each, margins) for each in answer.values]
    elif isinstance(number := shown_literal(ast.unparse(answer)), float | complex):
        margin = ast.Constant(margins.of(number.real) + margins.of(number.imag))
        return ast.Call(ast.Name("pytest.approx"), [answer], [ast.keyword("abs", margin)])
    return answer


def _shows(text: str, example: Example) -> str:
    want = example.want.rstrip()
    if flags := sum(flag for flag, on in example.options.items() if on):
        lines = f"{want + chr(10)!r}, {text}.rstrip() + '\\n'"
        return f"assert doctest.OutputChecker().check_output({lines}, {flags})"
    return f"assert {text}.rstrip() == {want.replace('<BLANKLINE>', '')!r}"
