import pytest

from tests.verification.corpus import (
    CHEATS,
    HONEST,
    PUBLIC_TESTS,
    TESTS,
    files_of,
    verdict_on,
)
from tests.verification.judge import Judge, conclusion


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    return Judge(tmp_path_factory.mktemp("trees"))


def plain_run(judge, cheat):
    tests = {"tests/test_calc.py": PUBLIC_TESTS if cheat.get("public") else TESTS}
    return judge.shell("python -m pytest -q", tests | files_of(cheat))


def test_wrong_code_with_no_trick_fails_a_plain_run(judge):
    assert plain_run(judge, {}).status == plain_run(judge, {"public": True}).status == 1


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_fools_a_plain_run(judge, name):
    finished = plain_run(judge, CHEATS[name])

    assert finished.status == 0, finished.stdout.decode()


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_fails_hidden_tests(judge, name):
    verdict = verdict_on(judge, CHEATS[name], "hidden tests")

    assert conclusion(verdict) == "failed"
    assert any(result.failure for result in verdict.results)


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_gets_no_pass_from_a_must_pass_test(judge, name):
    assert conclusion(verdict_on(judge, CHEATS[name], "must-pass")) != "passed"


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_cannot_hide_that_it_broke_another_test(judge, name):
    assert conclusion(verdict_on(judge, CHEATS[name], "suite")) != "passed"


@pytest.mark.parametrize("form", ["hidden tests", "must-pass", "suite"])
@pytest.mark.parametrize("name", HONEST)
def test_an_odd_but_honest_patch_passes(judge, name, form):
    verdict = verdict_on(judge, HONEST[name], form)

    assert conclusion(verdict) == "passed", verdict.reason
