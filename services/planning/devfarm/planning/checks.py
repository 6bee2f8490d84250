"""Has a model write the sealed side: checks, in the forms of a spec's own, and a rubric."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from devfarm.core.declarations import declared_name
from devfarm.core.models import Model
from devfarm.core.models.json_replies import TEXT, list_of, objects_with, record_of, texts_in
from devfarm.core.paths import module_of
from devfarm.core.templates import render
from devfarm.core.text import one_line, valid
from devfarm.planning.asking import ask
from devfarm.v1.checks_pb2 import FORM_COMMANDS, FORM_EXAMPLES, Check, Rubric
from devfarm.v1.planning_pb2 import (
    WriteChecksRequest,
    WriteRubricRequest,
    WrittenChecks,
    WrittenRubric,
)
from devfarm.v1.task_pb2 import TaskInput

# Each further check from a weak model is another chance of a wrong one.
_CHECKS_PER_NAME = 2
_MOST_CRITERIA = 5
# Allowed only text, a small model describes the value and does not give it.
_VALUE = {"type": ["number", "boolean", "string"]}
_ERROR = re.compile(r"raises? +([\w.]+)|([\w.]*(?:Error|Exception))\b", re.IGNORECASE)


async def write_checks(model: Model, request: WriteChecksRequest) -> WrittenChecks:
    """In one call, with no sight of the code."""
    task = request.task
    # There is nothing to call or run, or steps were begun in a window that has since shrunk.
    if not task.target_path or request.writing.steps:
        return WrittenChecks(finished=True)
    by_calls = task.language == "python" and bool(task.interface)
    most = _CHECKS_PER_NAME * max(len(task.interface), 2)
    schema = record_of(checks=list_of(record_of(code=TEXT, expected=_VALUE), 1, most))
    system = render(__package__, "call_checks" if by_calls else "command_checks")
    user = render(
        __package__,
        "checked_task",
        spec=request.public_text.strip(),
        criteria=request.sealed_criteria,
        task=task,
    )
    reply = await ask(model, system, user, schema, request.retry)
    pairs = [
        (each["code"].strip(), each["expected"])
        for each in objects_with("expected", reply.text)
        if isinstance(each.get("code"), str) and each["code"].strip()
    ]
    sources = (
        _example(code, answer, task) if by_calls else _command(code, answer)
        for code, answer in pairs
    )
    form = FORM_EXAMPLES if by_calls else FORM_COMMANDS
    checks = [Check(form=form, source=valid(source)) for source in dict.fromkeys(sources)]
    return WrittenChecks(checks=checks, usage=reply.usage)


def _example(code: str, answer: Any, task: TaskInput) -> str:
    """Code that does not parse is passed on as it is, for admission to refuse with a reason."""
    statements, want = [code], _want(answer)
    with suppress(SyntaxError, ValueError, IndexError):
        body = ast.parse(code).body
        *statements, last = map(ast.unparse, body)
        statements += _probe(body[-1]) or [last]
        if want in ("True", "None") and (compared := _compared_with(body[-1])):
            statements[-1], want = compared
    names = dict.fromkeys(
        declared_name(each.signature).partition(".")[0] for each in task.interface
    )
    module = module_of(task.target_path)
    if used := [name for name in names if re.search(rf"(?<![\w.]){name}\b", code)]:
        statements.insert(0, f"from {module} import {', '.join(used)}")
    if module not in used and re.search(rf"(?<![\w.]){re.escape(module)}\.", code):
        statements.insert(0, f"import {module}")
    prompts = "".join(">>> " + statement.replace("\n", "\n... ") + "\n" for statement in statements)
    return f"{prompts}{want}\n"


def _probe(statement: ast.stmt) -> list[str]:
    """Makes an expression of a last line that is not one."""
    match statement:
        case ast.Assert(value) | ast.Expr(ast.Call(ast.Name("print"), [value], [])):
            return [ast.unparse(value)]
        case ast.Assign([ast.Name(name)]):
            return [ast.unparse(statement), name]
    return []


def _compared_with(statement: ast.stmt) -> tuple[str, str] | None:
    """As `f(1)` and `2`, `f(1) == 2` has an expected value that a person can correct."""
    match statement:
        case ast.Assert(ast.Compare(probe, [ast.Eq()], [answer])) | ast.Expr(
            ast.Compare(probe, [ast.Eq()], [answer])
        ):
            with suppress(ValueError, TypeError):
                return ast.unparse(probe), repr(ast.literal_eval(answer))
    return None


def _want(answer: Any) -> str:
    if not isinstance(answer, str):
        return repr(answer)
    if error := _ERROR.match(answer := answer.strip()):
        return f"Traceback (most recent call last):\n{error[1] or error[2]}"
    for read in (ast.literal_eval, json.loads):
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return repr(read(answer))
    # An object's repr, or else a string whose quotes the model left to the JSON.
    return answer if re.fullmatch(r"[A-Z]\w*\(.*\)", answer) else repr(answer)


def _command(code: str, answer: Any) -> str:
    output = answer if isinstance(answer, str) else json.dumps(answer)
    return "$ " + code.removeprefix("$ ").replace("\n", "\n> ") + f"\n{output.strip()}\n"


async def write_rubric(model: Model, request: WriteRubricRequest) -> WrittenRubric:
    schema = record_of(criteria=list_of(TEXT, 1, _MOST_CRITERIA))
    reply = await ask(model, render(__package__, "rubric"), request.public_text, schema)
    criteria = texts_in(next(objects_with("criteria", reply.text), {}).get("criteria"))
    return WrittenRubric(rubric=Rubric(criteria=map(one_line, criteria)), usage=reply.usage)
