"""Examples get doctest's own verdict, but for the differences that docs/specs.md lists."""

import doctest
import math
import random
from decimal import Decimal
from fractions import Fraction

import pytest

from tests.verification.judge import examples

LIBRARY = """
from decimal import Decimal
from fractions import Fraction
def same(value): return value
def noisy(text, value): print(text); return value
def fail(error): raise error
"""
ERRORS = [ValueError, KeyError, LookupError, TimeoutError, OSError, ZeroDivisionError]
SCALARS = [
    *(None, True, False, 0, 1, -1, 2**70, 0.0, 1.0, 0.1, 0.3, 0.1 + 0.2, 1e-20, 1e22, 1 + 2j),
    *(1700000000.25, 1700000001.0, 1700000000, "", "1", "None", "it's", "a  b", "é", b"1"),
    *(Fraction(1, 3), Fraction(1), Decimal("0.3"), Decimal("1.0")),
]
HASHABLE = [0, 1, True, "a", "b", "c", None]


def generated(choose, depth=2):
    size = choose.randrange(4)
    match choose.randrange(10) if depth else None:
        case 0 | 1 as kind:
            return (list, tuple)[kind](generated(choose, depth - 1) for _ in range(size))
        case 2:
            return {key: generated(choose, depth - 1) for key in choose.sample(HASHABLE, size)}
        case 3:
            return choose.choice([set, frozenset])(choose.sample(HASHABLE, size))
    return choose.choice(SCALARS)


def is_literal(value):
    return "Fraction" not in repr(value) and "Decimal" not in repr(value)


def same_by_value(wanted, got):
    """The manual's rule for a literal, written anew."""
    if isinstance(wanted, bool) != isinstance(got, bool):
        return False
    if type(wanted) is float and type(got) in (int, float):
        written = Decimal(repr(wanted))
        return math.isclose(wanted, got, abs_tol=0 if wanted else 1e-12) and (
            round(got, -written.as_tuple().exponent) == wanted
        )
    if type(wanted) is type(got) and isinstance(got, list | tuple):
        return len(wanted) == len(got) and all(map(same_by_value, wanted, got))
    if isinstance(wanted, dict | set | frozenset):
        kinds = (type(wanted), frozenset) if type(wanted) is set else type(wanted)
        if not isinstance(got, kinds) or sorted(map(repr, wanted)) != sorted(map(repr, got)):
            return False
        return not isinstance(got, dict) or all(same_by_value(wanted[k], got[k]) for k in got)
    return wanted == got


def case(choose):
    """An example, and its verdict where the manual departs from doctest (or else None)."""
    got = generated(choose)
    wanted = got if choose.random() < 0.4 else generated(choose)
    while "{" in repr(got) + repr(wanted) and not (is_literal(got) and is_literal(wanted)):
        got = wanted = generated(choose)  # as text, a set's order differs between processes
    kind = choose.randrange(7) if "{" not in repr(got) else 0
    raised, named = choose.choices(ERRORS, k=2)
    if kind == 0:
        return f"same({got!r})\n{wanted!r}", same_by_value(wanted, got) if is_literal(
            wanted
        ) else None
    if kind == 1:
        return f"print(same({got!r}))\n{str(wanted) or '<BLANKLINE>'}", None
    if kind == 2:
        shown = choose.choice([f"a\n{wanted!r}", repr(wanted), "a"])
        by_value = got is not None and shown == repr(wanted) and is_literal(wanted)
        verdict = same_by_value(wanted, got) if by_value else None
        return f"noisy('a', {got!r})\n{shown}", verdict
    if kind == 3:
        return f"same({got!r}) == {wanted!r}\n{choose.choice([True, False])}", None
    if kind == 4:
        return f"same({got!r})", None
    if kind == 5:
        return f"for each in [{got!r}]: print(repr(each))\n{wanted!r}", None
    traceback = f"Traceback (most recent call last):\n{named.__name__}"
    return f"fail({raised.__name__}())\n{traceback}", issubclass(raised, named) or None


def lines_that_doctest_fails(block):
    class Runner(doctest.DocTestRunner):
        def report_failure(self, out, test, example, got):
            failed.add(example.lineno + 1)

        report_unexpected_exception = report_failure

    failed, namespace = set(), {}
    exec(LIBRARY, namespace)
    test = doctest.DocTestParser().get_doctest(block, namespace, "block", None, 0)
    Runner(verbose=False, optionflags=doctest.DONT_ACCEPT_TRUE_FOR_1).run(test)
    return failed


@pytest.mark.parametrize("seed", [1, 2])
def test_generated_examples_get_the_verdict_of_doctest(judge, seed):
    choose = random.Random(seed)
    cases = [case(choose) for _ in range(300)]
    block = "".join(f">>> {example}\n" for example, _ in cases)
    lines = [n for n, text in enumerate(block.split("\n"), 1) if text.startswith(">>> ")]

    verdict = judge(examples(f">>> from lib import *\n{block}"), {"lib.py": LIBRARY})

    ours = {result.line - 1 for result in verdict.results if result.failure}
    theirs = lines_that_doctest_fails(block)
    disagreements = [
        example
        for line, (example, by_manual) in zip(lines, cases, strict=True)
        if (line not in ours) != (line not in theirs if by_manual is None else by_manual)
    ]
    assert disagreements == []
    assert 75 < len(ours) < 225
