"""Splits an assertion into a probe, which enters the sandbox, and an answer, which does not."""

import ast
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from devfarm.core.workbench.probes.literals import called_name, is_literal, literal
from devfarm.core.workbench.probes.observations import GARBLED, Observation
from devfarm.core.workbench.probes.results import trimmed
from devfarm.v1.verdict_pb2 import (
    FAILURE_UNSPECIFIED,
    FAILURE_WRONG_ERROR,
    FAILURE_WRONG_VALUE,
    Failure,
)

# A call that itself judges its argument carries the answer with it.
_JUDGING = re.compile(
    "isinstance|issubclass|hasattr|callable|all|any|approx|isclose|allclose|array_equal|equals?|"
    "startswith|endswith|issubset|issuperset|isdisjoint|(full)?match|search|__(eq|contains)__"
)


@dataclass(frozen=True)
class Expectation:
    text: str
    holds: Callable[[Observation], Any]
    of_error: bool = False

    def printing(self, text: str) -> "Expectation":
        """The same, with this output and no other."""
        return replace(
            self,
            text=f"{text.rstrip()}\n{self.text}".lstrip("\n"),
            holds=lambda seen: trimmed(seen.printed) == trimmed(text) and self.holds(seen),
        )

    def failure(self, observed: Observation) -> Failure.ValueType:
        """FAILURE_UNSPECIFIED if the observation meets it."""
        if observed.error and not self.of_error:
            return observed.error.failure
        try:
            met = bool(self.holds(observed))
        except GARBLED:
            met = False
        if met:
            return FAILURE_UNSPECIFIED
        return FAILURE_WRONG_ERROR if self.of_error else FAILURE_WRONG_VALUE


def raising(name: str, pattern: str | None = None) -> Expectation:
    def holds(observed: Observation) -> object:
        error = observed.error
        return error and error.is_a(name) and re.search(pattern or "", error.message)

    return Expectation(
        f"raises {name}" + (f" matching {pattern!r}" if pattern else ""), holds, True
    )


def imported_names(code: ast.AST) -> dict[str, str]:
    """The full name of what each imported name stands for."""
    names: dict[str, str] = {}
    for node in ast.walk(code):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names |= {each.asname or each.name: package + each.name for each in node.names}
    return names


def judges_itself(probe: ast.AST) -> bool:
    return any(
        isinstance(node, ast.Compare | ast.Assert) or _JUDGING.fullmatch(called_name(node))
        for node in ast.walk(probe)
    )


def split_comparison(test: ast.expr) -> tuple[ast.expr, Expectation] | None:
    """None unless one side is a literal and the other is not."""
    match test:
        case ast.Compare(left, [ast.Eq() | ast.Is() | ast.IsNot() as op], [right]):
            return _against_literal(left, right, lambda answer: _compared(op, answer))
        case ast.Compare(
            ast.Call(ast.Name("abs"), [ast.BinOp(left, ast.Sub(), right)]),
            [ast.Lt() | ast.LtE() as op],
            [margin],
        ) if is_literal(margin):
            return _against_literal(left, right, lambda answer: _within(op, answer, margin))
        case ast.Call(
            ast.Attribute(ast.Name("math"), "isclose") | ast.Name("isclose"),
            [left, right],
            keywords,
        ) if all(is_literal(keyword.value) for keyword in keywords):
            options = {str(keyword.arg): literal(keyword.value) for keyword in keywords}
            return _against_literal(left, right, lambda answer: _close(answer, options))
    return None


def split_assertion(test: ast.expr) -> tuple[ast.expr, Expectation] | None:
    if split := split_comparison(test):
        return split
    probe, wanted = test, True
    while isinstance(probe, ast.UnaryOp) and isinstance(probe.op, ast.Not):
        probe, wanted = probe.operand, not wanted
    if is_literal(probe) or judges_itself(probe) or isinstance(probe, ast.BoolOp):
        return None
    text = "a true value" if wanted else "a false value"
    return probe, Expectation(text, lambda observed: observed.truth is wanted)


def _against_literal(
    left: ast.expr, right: ast.expr, expect: Callable[[ast.expr], Expectation | None]
) -> tuple[ast.expr, Expectation] | None:
    if is_literal(left) == is_literal(right):
        return None
    probe, answer = (right, left) if is_literal(left) else (left, right)
    expectation = expect(answer)
    return (probe, expectation) if expectation else None


def _compared(op: ast.cmpop, answer: ast.expr) -> Expectation | None:
    value, text = literal(answer), ast.unparse(answer)
    if isinstance(op, ast.Eq):
        return Expectation(text, lambda observed: observed.value == value)
    if value is not None and not isinstance(value, bool):
        return None
    wanted = isinstance(op, ast.Is)
    return Expectation(
        text if wanted else f"not {text}",
        lambda observed: (observed.is_singleton and observed.value is value) == wanted,
    )


def _within(op: ast.cmpop, answer: ast.expr, margin: ast.expr) -> Expectation:
    def holds(observed: Observation) -> bool:
        distance, most = abs(observed.value - literal(answer)), literal(margin)
        return bool(distance < most or (distance == most and isinstance(op, ast.LtE)))

    return Expectation(f"{ast.unparse(answer)} ± {ast.unparse(margin)}", holds)


def _close(answer: ast.expr, options: dict[str, Any]) -> Expectation:
    def holds(observed: Any) -> bool:
        return math.isclose(observed.value, literal(answer), **options)

    return Expectation(f"close to {ast.unparse(answer)}", holds)
