"""Checks a block of `>>>` examples. The sandbox is given the probes and never the answers."""

import ast
import cmath
import doctest
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from devfarm.core.probes.expectations import (
    Expectation,
    judges_itself,
    raising,
    split_assertion,
    split_comparison,
)
from devfarm.core.probes.literals import NotLiteralError
from devfarm.core.probes.observations import EitherSequence, Observation, observations, silence
from devfarm.core.probes.results import Seen, result_of, trimmed, without_setup
from devfarm.core.probes.workbench import Workbench
from devfarm.core.spec import Example, parse_examples
from devfarm.v1.checks_pb2 import Check
from devfarm.v1.verdict_pb2 import CheckResult


@dataclass(frozen=True)
class _Step:
    probe: str
    expectation: Expectation
    sealed: bool
    is_setup: bool = False


async def check_examples(
    bench: Workbench, tree: str, check: Check, preamble: Sequence[str] = ()
) -> list[CheckResult]:
    examples = parse_examples(check.source)
    steps = [_step(example) for example in examples]
    probes = json.dumps([*preamble, *(step.probe for step in steps)]).encode()
    async with bench.checkout(tree) as checkout:
        finished = await checkout.run_probe("examples", probes)
    arrived: dict[int, list[Observation]] = defaultdict(list)
    for observation in observations(finished):
        arrived[observation.site - len(preamble)].append(observation)

    results = []
    for site, (example, step) in enumerate(zip(examples, steps, strict=True)):
        if arrived[site]:
            # Every claim must hold, or many guesses would do in place of one answer.
            worst = max(arrived[site], key=step.expectation.failure)
            answered = not worst.error and (worst.value is not None or bool(worst.printed))
            seen = Seen(step.expectation.failure(worst), str(worst), answered)
        else:
            seen = Seen(*silence(finished))
        result = result_of(
            check, example.source, example.line, step.expectation.text, seen, sealed=step.sealed
        )
        result.printed = any(each.value is None and each.printed for each in arrived[site])
        results.append((result, step.is_setup))
    return without_setup(results)


def _step(example: Example) -> _Step:
    # Written out afresh, which drops the comments: they often give the answer away.
    code = ast.parse(example.source)
    probe, want = ast.unparse(code), example.want.strip()
    if example.exception:
        return _Step(probe, raising(example.exception), sealed=not judges_itself(code))
    match code.body:
        case [ast.Expr(test)] if want == "True":
            split = split_comparison(test)
        case [ast.Assert(test)] if not want:
            split = split_assertion(test)
        case _:
            split = None
    if split:
        return _Step(ast.unparse(split[0]), split[1], sealed=not judges_itself(split[0]))
    if want:
        is_verdict = want in ("True", "False") and judges_itself(code)
        return _Step(probe, _showing(example), sealed=not is_verdict)
    asserts = any(isinstance(node, ast.Assert) for node in ast.walk(code))
    if code.body and isinstance(code.body[-1], ast.Expr):
        silent = Expectation(
            "None", lambda observed: observed.value is None and not observed.printed
        )
        return _Step(probe, silent, sealed=False, is_setup=True)
    return _Step(probe, Expectation("no error", lambda _: True), sealed=False, is_setup=not asserts)


def _showing(example: Example) -> Expectation:
    flags = sum(flag for flag, on in example.options.items() if on) | doctest.DONT_ACCEPT_TRUE_FOR_1

    def holds(observed: Observation) -> bool:
        try:
            wanted = _literal(example.want)
            if (observed.value is not None or wanted is None) and _same(wanted, observed.value):
                return True
        except NotLiteralError:
            pass
        text = observed.printed + ("" if observed.value is None else f"{observed.shown}\n")
        if _contradicts(text, observed.value):
            return False
        return doctest.OutputChecker().check_output(
            f"{trimmed(example.want)}\n", f"{trimmed(text)}\n", flags
        )

    return Expectation(example.want.strip(), holds)


def _contradicts(text: str, value: object) -> bool:
    """A result that is one literal and shows as another would be two guesses."""
    try:
        shown = _literal(text)
    except NotLiteralError:
        return False
    is_plain = isinstance(value, int | float | str | bytes)
    return is_plain and not _same(shown, value)


def _literal(text: str) -> object:
    """Stricter than an assert's literal: shown as a result, 2024-01-15 is a date and no sum."""
    try:
        return ast.literal_eval(text.strip())
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError) as error:
        raise NotLiteralError from error


def _same(wanted: Any, got: Any) -> bool:
    if isinstance(wanted, bool) or isinstance(got, bool):
        return wanted is got
    if isinstance(wanted, float | complex) and isinstance(got, int | float | complex):
        # The absolute margin is for zero alone; it would make all tiny numbers the same.
        return cmath.isclose(wanted, got, rel_tol=1e-9, abs_tol=0 if wanted else 1e-12)
    if isinstance(wanted, list | tuple) and isinstance(got, type(wanted) | EitherSequence):
        return len(wanted) == len(got) and all(map(_same, wanted, got))
    if isinstance(wanted, dict) and isinstance(got, dict):
        return wanted.keys() == got.keys() and all(_same(wanted[key], got[key]) for key in wanted)
    return bool(wanted == got)
