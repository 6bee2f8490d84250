"""What counts as a planted regression."""

import pytest

from benchmarks.mutations import mutations_of
from benchmarks.releases_checkout import Ran
from benchmarks.releases_list import load_releases
from benchmarks.releases_planting import newly_fails

PYTHON = 'def f(a, b):\n    """\n    >>> 2 + 2\n    """\n    return a + b  # a or b\n'
RUST = "/// assert!(a == b)\nfn f() { a + b }\n#[cfg(test)]\nmod tests { fn t() { a == b } }\n"
JAVASCRIPT = "const é = 'a && b', v1 = 1.0; // true\nf(a + b);\n"


@pytest.mark.parametrize(
    ("path", "source"), [("a.py", PYTHON), ("a.rs", RUST), ("a.js", JAVASCRIPT)]
)
def test_only_code_is_mutated_and_never_a_test_that_lies_in_it(path, source):
    mutated = [mutation.applied_to(source) for mutation in mutations_of(path, source)]
    assert mutated == [source.replace("a + b", "a - b")]


def test_a_test_among_the_sources_is_no_source():
    paths = ["src/v4/mini/parse.ts", "src/v4/mini/tests/index.test.ts", "package.json"]
    assert list(filter(load_releases()["zod"].is_source, paths)) == paths[:1]


PYTEST = "FAILED t.py::test_old - took 2 s\n"
UNITTEST = "FAIL: test_old (t.T.test_old)\nFAILED (failures=1)\n"


@pytest.mark.parametrize(
    ("base", "patched", "caught"),
    [
        ((0, ""), (1, ""), True),
        ((0, ""), (0, PYTEST), False),
        ((0, ""), (None, PYTEST), False),
        ((1, PYTEST), (1, PYTEST.replace("2 s", "3 s")), False),
        ((1, PYTEST), (1, f"{PYTEST}ERROR t.py::test_new\n"), True),
        ((1, UNITTEST), (1, UNITTEST.replace("failures", "errors")), False),
        ((1, UNITTEST), (1, f"ERROR: test_new (t.T.test_new)\n{UNITTEST}"), True),
    ],
)
def test_only_a_new_failure_within_the_time_limit_is_a_catch(base, patched, caught):
    assert newly_fails(Ran(*base, 1.0), Ran(*patched, 1.0)) is caught
