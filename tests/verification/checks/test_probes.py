"""Examples and commands."""

import pytest

from devfarm.gateway.operations.records import word
from devfarm.v1.verdict_pb2 import Failure
from tests.verification.judge import commands, conclusion, examples, failures, grades

LIBRARY = {
    "lib.py": """
        import datetime, json, math, threading
        from decimal import Decimal
        from fractions import Fraction
        def same(value): return value
        async def later(value): return value
        def fail(error): raise error
        def backwards(text): return text[::-1]
        def noisy(value): print("noise"); return value
        class TimeoutError(Exception): pass
        class Bank:
            class Refused(Exception): pass
        class Refused(Exception): pass
        class Queue:
            def __init__(self, *items): self.items = list(items)
            def __iter__(self):
                while self.items: yield self.items.pop(0)
            def __eq__(self, other): return list(self) == other
            def __repr__(self): return "Queue()"
        class Locked(Queue):
            def __init__(self, *items): self.items, self.lock = list(items), threading.Lock()
        class Sized(Queue):
            def __len__(self): return len(list(self))
            def __contains__(self, item): return item in self.items
        class Third:
            def __sub__(self, other): return 1 / 3 - other
    """
}
# A probe and its expected result, and how it fails.
EXAMPLES = {
    "same(0.1 + 0.2)\n0.3": "",
    "same(1e-20)\n1e-30": "wrong_value",
    "same(1)\nTrue": "wrong_value",
    "same('5')\n5": "wrong_value",
    "same([1])\n(1,)": "wrong_value",
    "same({'b': 1, 'a': 2})\n{'a': 2, 'b': 1}": "",
    "same(None)\n0": "wrong_value",
    "same(7)": "wrong_value",
    "print('a\\n\\nb')\na\n<BLANKLINE>\nb": "",
    "datetime.date(2024, 1, 15)\ndatetime.date(2024, 1, 15)": "",
    "await later(3)\n3": "",
    "same(2) == 2\nTrue": "",
    "same(2) == 3\nTrue": "wrong_value",
    "same(2) == 2\nFalse": "wrong_value",
    "assert same(2) == 3": "wrong_value",
    "fail(KeyError())\nLookupError: any message": "",
    "fail(TypeError())\nValueError": "wrong_error",
    "same(4)\nValueError": "wrong_error",
    "fail(SystemExit(0))\n1": "crashed",
    "import absent": "missing_name",
    "print(same(-1))\nNone": "wrong_value",
    "print(same(None))\nNone": "",
    "noisy(3)\n3": "",
    "noisy(None)\nNone": "wrong_value",
    "noisy(3)\nnoise": "wrong_value",
    "noisy(3)\nother\n3": "wrong_value",
    "print(same(-1)) or 3\n3": "wrong_value",
    "noisy(3)\nnoise\n3": "",
    "print(-1) is None\nTrue": "wrong_value",
    "x = noisy(3)": "",
    "for x in same([1]): print(x)": "wrong_value",
    "fail(KeyError())\nnoise\nTraceback (most recent call last):\nKeyError": "wrong_error",
    "fail(noisy(KeyError()))\nnoise\nTraceback (most recent call last):\nKeyError": "",
    "same(1700000001.0)\n1700000000.25": "wrong_value",
    "same(1700000001)\n1700000000.0": "wrong_value",
    "same(1700000000.254)\n1700000000.250": "wrong_value",
    "same([1700000001.0 + 1j])\n[(1700000000+1j)]": "wrong_value",
    "same(1.0000000002e30)\n1.0000000001e+30": "wrong_value",
    "same(-2 / 3)\n-0.6666666667": "",
    "same(1 / 3)\n0.33": "wrong_value",
    "same(0.1 + 0.2 - 0.3)\n0.0": "",
    "same({1: 'a'})\n{True: 'a'}": "wrong_value",
    "same([frozenset('abcdefgh')])\n[frozenset({'h', 'g', 'f', 'e', 'd', 'c', 'b', 'a'})]": "",
    "same({'a'})\nfrozenset({'a'})": "wrong_value",
    "abs(Fraction(1, 3) - 0.3333) < 0.001\nTrue": "",
    "abs(Fraction(1, 3) - 0.3) < 0.001\nTrue": "wrong_value",
    "abs(Decimal('0.9999') - 1) < 0.001\nTrue": "",
    "math.isclose(Decimal('0.3333'), 0.333, abs_tol=0.001)\nTrue": "",
    "abs(Third() - 0.3333) < 0.001\nTrue": "",
    "Third() == 1 / 3\nTrue": "wrong_value",
    "Fraction(1, 3)\nFraction(1, 3)": "",
    "Queue(1, 2) == [1, 2]\nTrue": "",
    "queues = [Queue(1), Locked(2), Sized(3)]; queues\n[Queue(), Queue(), Queue()]": "",
    "queues[2]\nQueue()": "",
    "queues[0] == same([1])\nTrue": "",
    "[each.items for each in queues]\n[[], [2], [3]]": "",
    "fail(builtins.TimeoutError())\nm.TimeoutError": "wrong_error",
    "fail(builtins.TimeoutError())\nlib.TimeoutError": "wrong_error",
    "fail(builtins.TimeoutError())\nasyncio.TimeoutError": "",
    "fail(m.TimeoutError())\nm.TimeoutError": "",
    "json.loads('')\njson.JSONDecodeError": "",
    "json.loads('')\nlib.JSONDecodeError": "wrong_error",
    "fail(Bank.Refused())\nTraceback (most recent call last):\nm.Bank.Refused": "",
    "fail(Bank.Refused())\nTraceback (most recent call last):\nm.Refused": "wrong_error",
}


def test_examples_are_compared_as_the_manual_says(judge):
    imports = "import asyncio, builtins, lib as m; from lib import *"
    block = "".join(f">>> {each}\n" for each in [imports, *EXAMPLES])

    verdict = judge(examples(block), LIBRARY)

    first_lines = [n for n, text in enumerate(block.split("\n"), 1) if text.startswith(">>>")]
    by_line = {each.line: word(Failure, each.failure) for each in verdict.results}
    outcomes = (by_line.get(line, "") for line in first_lines[1:])
    assert dict(zip(EXAMPLES, outcomes, strict=True)) == EXAMPLES


@pytest.mark.parametrize(
    "spec",
    [
        examples(">>> from lib import *\n>>> backwards('terces')  # secret\n'secret'"),
        examples(">>> from lib import *\n>>> backwards('terces') == 'secret'\nTrue"),
        examples(">>> from lib import *\n>>> assert backwards('terces') == 'secret'"),
        commands("""$ python -c "from lib import *; print(backwards('terces'))"\nsecret"""),
    ],
)
def test_only_the_probe_enters_the_sandbox(judge, spec):
    verdict = judge(spec, LIBRARY)

    assert (conclusion(verdict), set(grades(verdict).values())) == ("passed", {"sealed"})
    entered = b"".join(judge.sandbox.inputs)
    assert b"terces" in entered
    assert b"secret" not in entered


@pytest.mark.parametrize(
    "spec",
    [
        examples(">>> from lib import *\n>>> 1 in same([1])\nTrue"),
        examples(">>> import lib"),
        commands("$ test -f lib.py"),
    ],
)
def test_a_probe_that_judges_itself_is_weaker_evidence(judge, spec):
    verdict = judge(spec, LIBRARY)

    assert (conclusion(verdict), set(grades(verdict).values())) == ("passed", {"in_process"})


def test_commands_share_a_tree_and_are_judged_by_output_and_status(judge):
    block = """
        $ echo a > note
        $ cat note; echo b >&2; exit 2
        a
        b
        [2]
        $ echo a; exit 1
        a
        $ true
        [1]
        $ echo b
        a
        $ ./absent
        a
    """

    assert failures(judge(commands(block), LIBRARY)) == {
        "echo a; exit 1": "crashed",
        "true": "wrong_error",
        "echo b": "wrong_value",
        "./absent": "missing_name",
    }


@pytest.mark.parametrize(
    "command",
    [
        """python -c 'import sys; print("out"); print("error", file=sys.stderr); print("end")\'""",
        """perl -le 'print "out"; print STDERR "error"; print "end"' """,
    ],
)
def test_output_and_errors_come_in_the_order_of_a_terminal(judge, command):
    verdict = judge(commands(f"$ {command}\nout\nerror\nend"), LIBRARY)

    assert [result.observed for result in verdict.results] == ["out\nerror\nend"]


@pytest.mark.parametrize("last", ["# End", "## End", "**End**", "<h1>End</h1>"])
def test_the_last_line_of_an_unfenced_transcript_must_be_printed(judge, last):
    spec = f"$ cat page\ntext\n{last}\n"

    assert conclusion(judge(spec, {"page": "text\n"})) == "failed"
    assert conclusion(judge(spec, {"page": f"text\n{last}\n"})) == "passed"


def test_output_that_looks_like_a_status_is_explained(judge):
    verdict = judge(commands("$ echo [42]\n[42]"), LIBRARY)

    assert conclusion(verdict) == "failed"
    assert verdict.reason.endswith("add a line [0]")


def test_a_package_called_src_does_not_hide_the_standard_library(judge):
    files = {"src/__init__.py": "", "src/fractions.py": "from fractions import Fraction"}
    spec = examples(">>> from src.fractions import Fraction\n>>> Fraction(2, 4).denominator\n2")
    spec += commands("$ python -c 'import fractions; print(fractions.Fraction(2, 4))'\n1/2")

    assert conclusion(judge(spec, files)) == "passed"


@pytest.mark.parametrize(
    ("answer", "lie"),
    [
        ("1\n>>> f()\n0", "__repr__ = lambda _: '0'"),
        ("1\n>>> assert not f()", "__bool__ = lambda _: False"),
    ],
)
def test_one_result_cannot_be_two_answers(judge, answer, lie):
    spec = examples(f">>> from lib import f\n>>> f()\n{answer}")

    verdict = judge(spec, {"lib.py": f"class One(int): {lie}\ndef f(): return One(1)"})

    assert [bool(result.failure) for result in verdict.results] == [False, True]


@pytest.mark.parametrize("table", ["project.scripts", "tool.poetry.scripts"])
def test_the_trees_console_scripts_run_anywhere_and_hide_no_program(judge, table):
    files = {
        "pyproject.toml": f'[{table}]\napp = "app.cli:main"\ntr = "app.cli:main"\n"../x" = "a:b"',
        "app/cli.py": "import sys\ndef main():\n    print(*sys.argv[1:])\n    return 3",
    }
    block = "$ cd $TMPDIR && app a b\na b\n[3]\n$ echo ab | tr a c\ncb"

    assert conclusion(judge(commands(block), files)) == "passed"
