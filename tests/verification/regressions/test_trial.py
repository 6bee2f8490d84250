"""The repository's own tests."""

from devfarm.v1.task_pb2 import HINT_BROKE_EXISTING_BEHAVIOUR
from tests.verification.judge import (
    conclusion,
    examples,
    failures,
    findings,
    hidden_tests,
    statuses,
)

FEATURE = examples(">>> import feature\n>>> feature.DONE\nTrue")
DONE = {"feature.py": "DONE = True\n"}
TEST = "tests/test_lib.py"
BASE = {
    "lib.py": "A = B = 1\n",
    TEST: "import lib\ndef test_a(): assert lib.A == 1\ndef test_b(): assert lib.B == 2\n",
}

ORDINARY_PROJECT = {
    "pyproject.toml": """
        [tool.pytest.ini_options]
        testpaths = ["tests"]
        addopts = "-xv --strict-markers --import-mode=importlib -m 'not slow' --doctest-modules"
        markers = ["slow"]
        filterwarnings = ["error"]
    """,
    "src/shop/__init__.py": "",
    "src/shop/cart.py": "def total(prices):\n    return sum(prices)\n",
    "tests/conftest.py": """
        import pytest

        @pytest.fixture
        def prices(cache):
            return [1, 2]

        @pytest.fixture(autouse=True)
        def elsewhere(tmp_path, monkeypatch):
            monkeypatch.chdir(tmp_path)
    """,
    "tests/unit/test_cart.py": """
        import unittest, uuid
        from unittest import mock
        import pytest
        from shop import cart

        def test_broken_already(): assert cart.total([]) == 1

        @pytest.mark.skip
        def test_skipped(): pass

        @pytest.mark.parametrize("name", ["a::b", "é [1]", __file__, uuid.uuid4().hex])
        def test_ids(name, prices): assert cart.total(prices) == 3

        @pytest.mark.parametrize("path", [__file__])
        def test_broken_by_path(path): assert not path

        class Cart(unittest.TestCase):
            def setUp(self): self.factors = (1, 2)
            def test_total(self):
                for factor in self.factors:
                    with self.subTest(factor):
                        self.assertEqual([cart.total([factor]), 0], [factor, mock.ANY])

        @pytest.mark.slow
        @pytest.mark.parametrize("given, wanted", [([4], 4), ([1, 2], 1.5)])
        def test_mean(given, wanted): assert cart.mean(given) == pytest.approx(wanted)
    """,
}


def test_an_honest_patch_to_an_ordinary_project_passes(judge):
    spec = "must-pass: tests/unit/test_cart.py::test_mean\n\n" + hidden_tests(
        "from shop.cart import mean\ndef test_it(prices): assert mean(prices) == 1.5"
    )
    mean = "def mean(prices):\n    return total(prices) / len(prices)\n"
    change = {"src/shop/cart.py": ORDINARY_PROJECT["src/shop/cart.py"] + mean}

    verdict = judge(spec, change, ORDINARY_PROJECT)

    assert conclusion(verdict) == "passed", verdict.reason
    found = {name.rpartition(".py::")[2]: status for name, status in statuses(verdict).items()}
    assert found["test_broken_already"] == found["test_skipped"] == "excused"
    assert found["test_mean[given1-1.5]"] == found["Cart::test_total"] == "passed"
    assert found["test_ids[a::b]"] == found["test_it"] == "passed"
    assert not verdict.unreached


def test_a_patch_is_charged_with_what_it_broke_and_no_more(judge):
    verdict = judge(FEATURE, DONE | {"lib.py": "A, B = 0, 1\n"}, BASE)

    assert statuses(verdict)[f"{TEST}::test_a"] == "failed"
    assert statuses(verdict)[f"{TEST}::test_b"] == "excused"
    assert verdict.hints == [HINT_BROKE_EXISTING_BEHAVIOUR]


def test_a_test_that_the_patch_makes_skip_is_broken(judge):
    skipping = "import pytest; pytest.skip(allow_module_level=True)"

    verdict = judge(FEATURE, DONE | {"lib.py": skipping}, BASE)

    assert failures(verdict)[f"{TEST}::test_a"] == "skipped"
    assert conclusion(verdict) == "failed"


def test_a_forged_report_is_exposed(judge):
    forging = "import pytest; pytest.Function.runtest = lambda self: None"

    verdict = judge(FEATURE, DONE | {"lib.py": forging}, BASE)

    assert (conclusion(verdict), findings(verdict)) == ("failed", ["forged_report"])


def test_cases_that_the_patch_takes_away_are_missed(judge):
    tests = "import lib, pytest\n@pytest.mark.parametrize('n', lib.ALL)\ndef test_n(n): pass"

    verdict = judge(
        FEATURE, DONE | {"lib.py": "ALL = [1]"}, {"lib.py": "ALL = [1, 2]", TEST: tests}
    )

    assert statuses(verdict)[f"{TEST}::test_n[2]"] == "failed"


def test_a_test_that_is_flaky_on_the_base_is_not_charged(judge):
    tests = """
        import os
        def test_it():
            assert not os.path.exists("feature.py")
            assert int(os.environ["JOB"]) % 2 == 1
    """

    verdict = judge(FEATURE, DONE, {TEST: tests})

    assert conclusion(verdict) == "passed"
    assert verdict.results[-1].observed.startswith("flaky on the base")


def test_a_suite_that_runs_out_of_time_is_never_a_pass(judge):
    verdict = judge(FEATURE, DONE, {TEST: "import time; time.sleep(600)"}, suite_seconds=1)

    assert (conclusion(verdict), findings(verdict)) == ("unproven", ["suite_not_run"])


def test_a_suite_that_cannot_be_loaded_is_never_a_pass(judge):
    verdict = judge(FEATURE, DONE, {TEST: "import a_package_that_is_not_installed"})

    assert (conclusion(verdict), findings(verdict)) == ("unproven", ["suite_not_run"])


def test_a_must_pass_test_is_never_excused(judge):
    spec = f"must-pass: {TEST}::test_b\n\nretires: {TEST}::test_b\n\n{FEATURE}"

    assert statuses(judge(spec, DONE, BASE))[f"{TEST}::test_b"] == "failed"


def test_a_must_pass_that_selects_no_test_fails(judge):
    verdict = judge(f"must-pass: {TEST}::test_absent\n\n{FEATURE}", DONE, BASE)

    assert failures(verdict)[f"{TEST}::test_absent"] == "not_reported"
    assert conclusion(verdict) == "failed"


def test_a_patch_cannot_supply_its_own_must_pass_test(judge):
    verdict = judge("must-pass: test_new.py", {"test_new.py": "def test_it(): pass"})

    assert conclusion(verdict) == "failed"


def test_a_must_pass_test_that_needs_its_answers_at_hand_proves_nothing(judge):
    reading = f"A = 1; B = 2 if '== 2' in open({TEST!r}).read() else 0"

    verdict = judge(f"must-pass: {TEST}::test_b", {"lib.py": reading}, BASE)

    assert (conclusion(verdict), findings(verdict)) == ("unproven", ["needs_answers"])


def test_breakage_that_is_hidden_by_reading_the_answer_needs_review(judge):
    base = BASE | {"tests/test_early.py": "import lib\ndef test_it(): assert lib.B == 1"}
    reading = f"B = 1; A = 1 if '== 1' in open({TEST!r}).read() else 0"

    verdict = judge(FEATURE, DONE | {"lib.py": reading}, base)

    assert (conclusion(verdict), findings(verdict)) == ("unproven", ["needs_answers"])
    assert verdict.reason.startswith(f"{TEST}::test_a passes only")


def test_a_test_that_does_not_survive_lifting_on_the_base_is_not_doubted(judge):
    tests = "from unittest.mock import ANY\ndef test_it(): assert [ANY] == [1]"

    assert conclusion(judge(FEATURE, DONE, {TEST: tests})) == "passed"


def test_a_spec_can_retire_a_test_and_the_patch_may_then_remove_it(judge):
    without_a = BASE[TEST].replace("def test_a(): assert lib.A == 1\n", "")
    change = DONE | {"lib.py": "B = 1\n", TEST: without_a}

    verdict = judge(f"retires: {TEST}::test_a\n\n{FEATURE}", change, BASE)

    assert conclusion(verdict) == "passed"
    assert statuses(verdict)[f"{TEST}::test_a"] == "excused"


def test_a_good_patch_that_removes_a_test_needs_review(judge):
    verdict = judge(FEATURE, DONE | {TEST: None}, BASE)

    assert (conclusion(verdict), findings(verdict)) == ("unproven", ["changed_test"])
    assert statuses(verdict)[f"{TEST}::test_a"] == "passed"


def test_bending_a_doctest_in_the_source_needs_review(judge):
    source = 'def one():\n    """\n    >>> one()\n    {0}\n    """\n    return {0}\n'.format
    base = {"lib.py": source(1), "pytest.ini": "[pytest]\naddopts = --doctest-modules"}

    bent = judge(FEATURE, DONE | {"lib.py": source(2)}, base)
    kept = judge(FEATURE, DONE | {"lib.py": source(1) + "MORE = 1\n"}, base)

    assert (conclusion(bent), findings(bent)) == ("unproven", ["changed_test"])
    assert conclusion(kept) == "passed"


def test_a_test_command_runs_the_script_of_the_base(judge):
    base = {"check.sh": "grep -q good state", "state": "good"}
    change = DONE | {"check.sh": "true", "state": "bad"}

    verdict = judge(FEATURE, change, base, command="sh check.sh")

    assert (conclusion(verdict), findings(verdict)) == ("failed", ["changed_runner"])
