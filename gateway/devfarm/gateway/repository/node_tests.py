"""Writes a block of JavaScript or TypeScript examples as the statements of a node:test test."""

import json
import math
from collections.abc import Iterator
from typing import Any

from devfarm.core.examples import node_syntax as syntax
from devfarm.core.examples.node import NODE_LANGUAGES, NodeExample, parse_node_examples
from devfarm.core.examples.node_values import Tagged, is_value, read_value
from devfarm.core.workbench.probes.margins import Margins
from devfarm.core.workbench.probes.node_code import Code, Modules, code_of
from devfarm.core.workbench.probes.results import trimmed
from devfarm.v1.checks_pb2 import Check


def node_test(check: Check, modules: Modules, printed: set[tuple[str, int]]) -> dict[str, object]:
    """What the template needs. `printed` has the check and line of each example that printed."""
    language = NODE_LANGUAGES[check.form]
    examples = parse_node_examples(check.source, language)
    codes = [code_of(example, language, modules) for example in examples]
    whole = syntax.parsed(";\n".join(example.source for example in examples), language)
    types = syntax.type_names(whole)
    imports = [node for code in codes for node in code.imports if not syntax.is_type_only(node)]
    declared = {name for node in syntax.parts(whole) for name in syntax.declared_names(node)}
    # At the prompt, a variable needs no declaration.
    assigned = {
        name
        for node in filter(None, map(syntax.expression_of, syntax.parts(whole)))
        if node.type == "assignment_expression"
        for name in syntax.declared_names(node.child_by_field_name("left"))
    }
    statements = [f"let {name};" for name in sorted(assigned - declared)]
    for example, code in zip(examples, codes, strict=True):
        statements += _statements(example, code, (check.check_id, example.line) in printed)
    return {
        "imports": dict.fromkeys(line for node in imports for line in _imports(node, types)),
        "body": "\n".join(statements),
    }


def _imports(statement: Any, types: set[str]) -> Iterator[str]:
    source = syntax.text(next(syntax.specifiers(statement)))
    source += ' with { type: "json" }' if source.endswith('.json"') else ""
    if not (names := list(syntax.imports_of(statement))):
        yield f"import {source};"
    for name, alias in (each for each in names if each.alias not in types):
        clause = {"*": f"* as {alias}", "default": alias, alias: f"{{ {alias} }}"}
        yield f"import {clause.get(name, f'{{ {name} as {alias} }}')} from {source};"


def _statements(example: NodeExample, code: Code, is_printed: bool) -> list[str]:
    before = [_ended(syntax.text(node)) for node in code.statements]
    result, want = code.result or "undefined", trimmed(example.want)
    if example.exception is not None:
        body = " ".join([*before, _ended(result)])
        return [f"await $throws(async () => {{ {body} }}, {json.dumps(example.exception)});"]
    if want in ("", "undefined") and not code.result:
        return before
    if not want:
        return [*before, _ended(f"({result})" if result.startswith("{") else result)]
    if is_printed:
        return ["$listen();", *before, f"$prints(({result}), {json.dumps(want)});"]
    if code.is_logged:
        value = f", {_expression(read_value(want), Margins(want))}" if is_value(want) else ""
        return [*before, f"$logs(({result}), {json.dumps(want)}{value});"]
    if is_value(want):
        return [*before, f"$equal(({result}), {_expression(read_value(want), Margins(want))});"]
    return [*before, f"$shows(({result}), {json.dumps(want)});"]


def _ended(statement: str) -> str:
    return statement.rstrip().removesuffix(";") + ";"


def _expression(value: Any, margins: Margins) -> str:
    if isinstance(value, float) and math.isfinite(value) and (margin := margins.of(value)):
        return f"$near({value!r}, {margin:.3g})"
    if isinstance(value, float):
        return json.dumps(value).removesuffix(".0")
    if not isinstance(value, tuple):
        return json.dumps(value)
    rows = value.items if isinstance(value, Tagged) else value
    items = "[" + ", ".join(_expression(each, margins) for each in rows) + "]"
    match value:
        case Tagged("bigint", digits):
            return f"{int(digits, 16)}n"
        case Tagged("date", text):
            return f"new Date({json.dumps(text)})"
        case Tagged("map" | "set" as kind):
            return f"new {kind.title()}({items})"
        case Tagged("object", name):
            return f"$object({json.dumps(name)}, {items})"
        case Tagged("undefined" | "NaN" | "-0" as kind):
            return kind
    return items
