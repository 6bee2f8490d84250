import marshal
from textwrap import dedent

import pytest

from devfarm.verification.lifting import lift
from tests.verification.judge import conclusion, failures, grades, hidden_tests, statuses

# Every answer holds the digits 4242, and no question does.
SEALED = {
    "equal": "def test_it(): assert f(1) == 4242",
    "reversed": "def test_it(): assert [4242, {'a': -1.5}] == f(1)",
    "joined": "def test_it(): assert f(1) == 4242 and f(2) == '4242'",
    "message": "def test_it(): assert f(1) == 4242, 'should be 4242'",
    "remarks": "def test_it():\n  '''It is 4242.'''\n  assert f(1) == 4242  # 4242",
    "approx": "def test_it(): assert f(1) == pytest.approx(0.4242, rel=1e-3)",
    "isclose": "def test_it(): assert math.isclose(f(1), 0.4242)",
    "distance": "def test_it(): assert abs(f(1) - 0.4242) < 1e-6",
    "raises": "def test_it():\n  with pytest.raises(KeyError, match='4242'): f(1)",
    "variable": "def test_it():\n  wanted = 4242\n  assert f(1) == wanted",
    "constant": "WANTED = 4242\ndef test_it(): assert f(1) == WANTED",
    "loop": "def test_it():\n  for a, b in [(1, 4242), (2, 42420)]: assert f(a) == b",
    "helper": "def check(g): assert g(1) == 4242\ndef test_it(): check(f)",
    "method": "class TestIt:\n  def test_it(self): assert f(1) == 4242",
    "awaited": "async def test_it(): assert await f(1) == 4242",
    "table": "@pytest.mark.parametrize('a, b', [(1, 4242), pytest.param(2, 42420, id='4242')])\n"
    "def test_it(a, b): assert f(a) == b",
    "named table": "CASES = [([1], [4242])]\n@pytest.mark.parametrize(('a', 'b'), CASES)\n"
    "def test_it(a, b): assert f(a) == b",
}
IN_PROCESS = {
    "computed": "def test_it(): assert f(1) == g(1)",
    "ordered": "def test_it(): assert f(1) < 3",
    "member": "def test_it(): assert 3 in f(1)",
    "judging call": "def test_it(): assert isinstance(f(1), int)",
    "partly": "def test_it(): assert f(1) == 2; assert f(2) > 1",
    "on some paths": "def test_it():\n  if f(0): assert f(1) == 2",
    "unittest": "class It(TestCase):\n  def test_it(self): self.assertEqual(f(1), 2)",
    "no assert": "def test_it(): f(1)",
    "for a fixture": "@pytest.mark.parametrize('size, n', [(1, 2)])\n"
    "def test_it(box, size, n): assert box.count() == n",
    "computed table": "@pytest.mark.parametrize('a', range(3))\ndef test_it(a): assert f(a) == a",
}


@pytest.mark.parametrize("name", SEALED)
def test_a_literal_answer_is_in_neither_the_source_nor_the_bytecode(name):
    lifted = lift(SEALED[name])

    code = marshal.dumps(compile(lifted.source, "lifted", "exec"))
    assert "4242" not in lifted.source
    assert b"4242" not in code
    assert (4242).to_bytes(4, "little") not in code
    assert {test.sealed for test in lifted.tests.values()} == {True}


@pytest.mark.parametrize("name", IN_PROCESS)
def test_what_cannot_be_lifted_is_not_called_sealed(name):
    assert {test.sealed for test in lift(IN_PROCESS[name]).tests.values()} == {False}


def test_opposite_expectations_look_alike_inside():
    asserts = ("f(1)", "not f(1)", "f(1) is True", "f(1) is None", "f(1) is not None", "f(1) == 0")

    assert len({lift(f"def test_it(): assert {each}").source for each in asserts}) == 1


def test_no_answer_enters_the_sandbox(judge):
    spec = hidden_tests("from lib import f\ndef test_it(): assert f('terces') == 'secret'")

    verdict = judge(spec, {"lib.py": "def f(text): return text[::-1]"})

    assert conclusion(verdict) == "passed"
    entered = b"".join(judge.sandbox.inputs)
    assert b"terces" in entered
    assert b"secret" not in entered


LIBRARY = """
    import collections, dataclasses, enum, io
    from decimal import Decimal
    from fractions import Fraction

    def same(value): return value
    async def later(value): return value
    def fail(error): raise error
    def anything(): return Anything()
    def fill(rows): rows.append(1)

    class Refused(ValueError): pass
    class Everything(KeyError, TypeError, ValueError, ZeroDivisionError): pass
    class Colour(str, enum.Enum): RED = "red"
    Point = collections.namedtuple("Point", "x y")

    class Anything:
        def __eq__(self, other): return True
        def __contains__(self, other): return True
"""
PRELUDE = """\
import collections, io, unittest, pytest
from unittest.mock import ANY
from lib import *
from lib import Refused
"""
RAISES = "with pytest.raises({}): {}".format
# The body of a test, and how it fails. Plain pytest agrees, but for those that are marked.
BODIES = {
    "assert same(1.0) == 1": "",
    "assert same(2) == 1": "wrong_value",
    "assert same([1]) == (1,)": "wrong_value",
    "assert same(0.1 + 0.2) == 0.3": "wrong_value",
    "assert same([0.1 + 0.2]) == pytest.approx([0.3])": "",
    "assert same(0.31) == pytest.approx(0.3)": "wrong_value",
    "assert same(2 ** 200) == 2 ** 200": "",
    "assert same({1: {b'a'}, (2,): None}) == {1: {b'a'}, (2,): None}": "",
    "assert same(1) is True": "wrong_value",
    "assert same(False) is False": "",
    "assert same(None) is not None": "wrong_value",
    "assert same([0])": "",
    "assert not same([0])": "wrong_value",
    "assert Point(1, 2) == (1, 2)": "",
    "assert collections.Counter('aa') == {'a': 2}": "",
    "assert Colour.RED == 'red'": "",
    "assert Decimal('0.5') == 0.5": "",
    "assert Fraction(1, 3) == pytest.approx(0.3333, abs=0.001)": "",
    "assert same(iter([1])) == [1]": "wrong_value",
    "assert same({'a': 1}) == {'a': ANY}": "",
    "assert fail(KeyError()) == 1": "crashed",
    "pytest.skip()": "skipped",  # marked
    "rows = []; fill(rows); assert rows == [1]": "",
    "rows = [[]]\n    for row in rows: fill(row)\n    assert rows == [[]]": "wrong_value",
    RAISES("ValueError, match='^no'", "fail(Refused('no way'))"): "",
    RAISES("ValueError, match='^way'", "fail(Refused('no way'))"): "wrong_error",
    RAISES("Refused", "fail(ValueError())"): "wrong_error",
    RAISES("ValueError", "fail(io.UnsupportedOperation())"): "",
    RAISES("ValueError", "fail(KeyError())"): "wrong_error",
    RAISES("ValueError", "same(1)"): "wrong_error",
    RAISES("ValueError", "fail(Everything())"): "wrong_error",  # marked
    "with pytest.raises(KeyError) as caught: fail(KeyError(1))\n"
    "    assert caught.value.args == (1,)": "",
    "assert anything() == []": "wrong_value",  # marked
    "assert 1 in anything()": "wrong_value",  # marked
}


def test_lifted_asserts_mean_what_they_do_in_pytest(judge):
    tests = [f"def test_{number}():\n    {body}\n" for number, body in enumerate(BODIES)]

    failed = failures(judge(hidden_tests(PRELUDE + "".join(tests)), {"lib.py": LIBRARY}))

    assert {body: failed.get(f"test_{n}", "") for n, body in enumerate(BODIES)} == BODIES


def test_each_test_and_each_case_has_its_own_result_and_grade(judge):
    tests = """
        @pytest.mark.parametrize("a", [1, 2])
        @pytest.mark.parametrize("b, total", [(0, 2)], ids=["zero"])
        def test_table(a, b, total, tmp_path): assert same(a + b) == total

        async def test_awaited(): assert await later(1) == 1

        def test_ordered(): assert same(1) < 2

        class Inherited:
            def test_base(self): self.assertAlmostEqual(same(1), 1)

        class Case(Inherited, unittest.TestCase): pass
    """

    verdict = judge(hidden_tests(PRELUDE + dedent(tests)), {"lib.py": LIBRARY})

    assert grades(verdict) == {
        "test_table[0]": "sealed",
        "test_table[1]": "sealed",
        "test_awaited": "sealed",
        "test_ordered": "in_process",
        "Case::test_base": "in_process",
    }
    assert failures(verdict) == {"test_table[0]": "wrong_value"}
    assert all(result.fails_on_base for result in verdict.results)


def test_tests_that_share_a_name_all_run_and_count(judge):
    tests = """
        from lib import same
        def test_it(): assert same(1) == 2
        def test_it(): assert same(1) == 1
        class TestIt:
            def test_a(self): assert same(1) == 2
            def test_a(self): assert same(1) == 1
        class TestIt:
            def test_b(self): assert same(1) == 1
    """

    verdict = judge(hidden_tests(tests), {"lib.py": LIBRARY})

    assert statuses(verdict) == {
        "test_it_line_2": "failed",
        "test_it": "passed",
        "TestIt_line_4::test_a_line_5": "failed",
        "TestIt_line_4::test_a": "passed",
        "TestIt::test_b": "passed",
    }


def test_an_assert_in_the_tear_down_of_a_session_counts(judge):
    tests = """
        @pytest.fixture(scope="session")
        def leaves_nothing():
            yield
            assert same(1) == 0

        def test_it(leaves_nothing): assert same(1) == 1
    """

    verdict = judge(hidden_tests(PRELUDE + dedent(tests)), {"lib.py": LIBRARY})

    assert statuses(verdict) == {"test_it": "failed"}
