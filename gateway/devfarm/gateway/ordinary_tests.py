"""Writes a run's sealed checks out as test files that need nothing of devfarm's."""

import ast
import builtins
import json
import shlex
import textwrap
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

import jinja2

from devfarm.core.paths import language_of
from devfarm.core.probes.results import trimmed
from devfarm.core.spec import Example, parse_commands, parse_examples
from devfarm.gateway.words import judged_attempt
from devfarm.v1.checks_pb2 import FORM_COMMANDS, FORM_EXAMPLES, FORM_PYTEST, Check
from devfarm.v1.run_pb2 import Run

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


def files_of_tests(run: Run, paths: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each file's path and text. `paths` are the project's files."""
    name = run.plan.tasks[0].input.task_id.removesuffix("-1").replace("-", "_")
    # Without a folder of tests, only a test at the root can import a module at the root.
    folder = next((f for f in ("tests/", "test/") if any(p.startswith(f) for p in paths)), "")

    def of_form(form: int) -> list[Check]:
        return [check for check in run.plan.checks if check.form == form]

    for check in of_form(FORM_PYTEST):
        yield f"{folder}test_{name}.py", check.source
    if checks := of_form(FORM_EXAMPLES):
        tests = [_statements(run, check) for check in checks]
        yield f"{folder}test_{name}_examples.py", _rendered("examples.py", tests=tests)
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
        yield path, _rendered(template, blocks=blocks, root=".." if folder else ".")


def _rendered(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.j2").render(values)


def _statements(run: Run, check: Check) -> str:
    results = judged_attempt(run).verdict.results
    printed = {each.line for each in results if each.check_id == check.check_id and each.printed}
    return "\n".join(
        _statement(example, example.line in printed) for example in parse_examples(check.source)
    )


def _statement(example: Example, is_printed: bool) -> str:
    code, want = ast.parse(example.source), example.want.strip()
    source = ast.unparse(code)
    if example.exception:
        body = textwrap.indent(source, "    ")
        if hasattr(builtins, example.exception):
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
        return f"capsys.readouterr()\n{source}\n" + _shows("capsys.readouterr().out", example)
    return "\n".join([*map(ast.unparse, before), _assertion(last.value, example)])


def _assertion(probe: ast.expr, example: Example) -> str:
    try:
        answer = ast.parse(example.want.strip(), mode="eval").body
        value = ast.literal_eval(answer)
    except (SyntaxError, ValueError, TypeError):
        return _shows(f"repr({ast.unparse(probe)})", example)
    is_singleton = value is None or isinstance(value, bool)
    comparison = ast.Compare(
        probe, [ast.Is() if is_singleton else ast.Eq()], [_approximate(answer)]
    )
    return ast.unparse(ast.Assert(comparison))


def _approximate(answer: ast.expr) -> ast.expr:
    if isinstance(answer, ast.List | ast.Tuple):
        answer.elts = list(map(_approximate, answer.elts))
    elif isinstance(answer, ast.Dict):
        answer.values = list(map(_approximate, answer.values))
    elif isinstance(ast.literal_eval(answer), float | complex):
        return ast.Call(ast.Name("pytest.approx"), [answer], [])
    return answer


def _shows(text: str, example: Example) -> str:
    want = example.want.rstrip()
    if flags := sum(flag for flag, on in example.options.items() if on):
        lines = f"{want + chr(10)!r}, {text}.rstrip() + '\\n'"
        return f"assert doctest.OutputChecker().check_output({lines}, {flags})"
    return f"assert {text}.rstrip() == {want.replace('<BLANKLINE>', '')!r}"
