import pytest

from devfarm.v1 import verdict_pb2
from tests.verification.judge import conclusion, examples, findings

KEEPS = "preserves: behaviour\n"
LIB = """\
LIMIT = 9


def _twice(n):
    return n + n


def double(n):
    if n < 0:
        return -_twice(-n)
    return _twice(n)


def capped(n):
    return min(n, LIMIT)
"""
TEST = "import pytest, lib\n\ndef test_double():\n    assert lib.double(2) == 4\n"
BASE = {"lib.py": LIB, "test_lib.py": TEST}
TIDIED = {"lib.py": LIB.replace("n + n", "2 * n")}
UNTESTED = {"lib.py": LIB.replace("min(", "max(")}


def lines(unreached):
    return {each.path: list(each.lines) for each in unreached}


def test_it_passes_where_the_tests_reach_all_that_changes(judge):
    moved = LIB.replace("def _twice(n):\n    return n + n", "from sums import _twice  # Shared.")
    change = {"lib.py": moved, "sums.py": "def _twice(n):\n    return 2 * n\n", "docs/a/b.md": "Hi"}

    verdict = judge(KEEPS, change, BASE)

    assert conclusion(verdict) == "passed", verdict.reason
    assert verdict.evidence == verdict_pb2.GRADE_IN_PROCESS


def test_a_regression_fails(judge):
    assert conclusion(judge(KEEPS, {"lib.py": LIB.replace("n + n", "n")}, BASE)) == "failed"


def test_an_empty_patch_fails(judge):
    assert findings(judge(KEEPS, b"", BASE)) == ["no_change"]


def test_a_comment_is_no_refactoring(judge):
    verdict = judge(KEEPS, {"lib.py": f"# Tidied.\n{LIB}", "README.md": "Tidied."}, BASE)

    assert conclusion(verdict) == "unproven"
    assert "no line of code is changed" in verdict.reason


def test_only_existing_tests_that_pass_on_both_trees_reach_anything(judge):
    others = """
def test_fails():
    assert lib.capped(1) * 0 == 1
def test_skips():
    lib.capped(1), pytest.skip()
@pytest.mark.xfail
def test_expected():
    assert lib.capped(1) is None
def test_mended():
    assert lib.capped(1) == 9
def test_retired():
    assert lib.capped(9) == 9
"""
    sealed = KEEPS + "retires: test_lib.py::test_retired\n\n"
    sealed += examples(">>> import lib\n>>> lib.capped(1)\n9")
    own = {"test_own.py": "import lib\ndef test_own():\n    assert lib.capped(9) == 9\n"}

    verdict = judge(sealed, UNTESTED | own, BASE | {"test_lib.py": TEST + others})

    assert (conclusion(verdict), set(findings(verdict))) == ("unproven", {"unreached"})
    assert lines(verdict.unreached) == lines(verdict.unreached_on_base) == {"lib.py": [15]}


def test_an_example_that_the_patch_adds_to_a_docstring_reaches_nothing(judge):
    old = (
        'def sign(n):\n    """\n    >>> sign(1)\n    1\n    """\n    if n > 0:\n        return 1\n'
    )
    new = old.replace("    1\n", "    1\n    >>> sign(0)\n    0\n") + "    return 0\n"
    base = {"lib.py": old, "pytest.ini": "[pytest]\naddopts = --doctest-modules\n"}

    assert lines(judge(KEEPS, {"lib.py": new}, base).unreached) == {"lib.py": [10]}


def test_a_removed_branch_must_have_been_reached(judge):
    change = {"lib.py": LIB.replace("    if n < 0:\n        return -_twice(-n)\n", "")}

    verdict = judge(KEEPS, change, BASE)

    assert conclusion(verdict) == "unproven"
    assert (lines(verdict.unreached), lines(verdict.unreached_on_base)) == ({}, {"lib.py": [10]})


def test_what_cannot_be_measured_does_not_pass(judge):
    verdict = judge(KEEPS, {"rates.json": "{}", "page.js": "1;\n", "app/prompt.md": "Hi"}, BASE)

    assert conclusion(verdict) == "unproven"
    assert sorted(verdict.unmeasured_paths) == ["app/prompt.md", "page.js", "rates.json"]


def test_a_command_does_not_say_which_tests_reached_a_line(judge):
    verdict = judge(KEEPS, TIDIED, BASE, command="python -c 'import lib; lib.double(1)'")

    assert (conclusion(verdict), verdict.unmeasured_paths) == ("unproven", ["lib.py"])


@pytest.mark.parametrize("change", [TIDIED, {"lib.py": "# Sums.\n" + LIB}])
def test_nothing_passes_without_tests(judge, change):
    verdict = judge(KEEPS, change, {"lib.py": LIB})

    assert conclusion(verdict) == "unproven"
    assert verdict.reason.startswith("no existing test passes")
