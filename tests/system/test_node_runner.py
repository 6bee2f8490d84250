import pytest

from devfarm.v1.verdict_pb2 import (
    CONCLUSION_FAILED,
    CONCLUSION_PASSED,
    CONCLUSION_UNPROVEN,
    FAILURE_NOT_REPORTED,
    FAILURE_SKIPPED,
    FAILURE_WRONG_VALUE,
    FINDING_KIND_FORGED_REPORT,
    FINDING_KIND_SUITE_NOT_RUN,
    GRADE_IN_PROCESS,
)
from tests.layer import LocalLayer, failures

TESTS = """\
const { describe, it, test } = require("node:test");
const sums = require("../sums.js");
const assert = require("node:assert");
describe("add", () => {
  it("adds two numbers", () => assert.equal(sums.add(1, 2), 3));
  it("adds zero", async () => assert.equal(await sums.add(1, 0), 1));
});
test("doubles", async (t) => {
  if (sums.skip) return t.skip();
  await t.test("two", () => assert.equal(sums.double(2), 4));
});
"""
FILE = "test/sums.test.js"
ADD = "exports.add = (a, b) => a + b;\n"
DOUBLE = "exports.double = (a) => a * 2;\n"
WRONG = "exports.double = () => 0;\n"
DOUBLES = [f"{FILE}::doubles"]


@pytest.fixture
def verify(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("DEVFARM_HOME", str(tmp_path / "home"))
    repo.commit({"package.json": "{}", "sums.js": ADD, FILE: TESTS, "test/helper.js": ""})
    layer = LocalLayer(repo)
    return lambda *arguments, **more: layer.verify(*arguments, languages=["javascript"], **more)


@pytest.mark.parametrize("back_end", ["bubblewrap", "landlock"])
def test_each_test_is_reported_with_no_configuration(back_end, monkeypatch, request):
    monkeypatch.setenv("DEVFARM_SANDBOX", back_end)

    verdict = request.getfixturevalue("verify")({"sums.js": ADD + DOUBLE}, DOUBLES)

    assert (verdict.conclusion, verdict.evidence) == (CONCLUSION_PASSED, GRADE_IN_PROCESS)
    assert {each.name.removeprefix(f"{FILE}::") for each in verdict.results} == {
        "add::adds two numbers",
        "add::adds zero",
        "doubles",
        "doubles::two",
    }


def test_a_broken_test_fails_the_patch_unless_it_is_retired(verify):
    change = {"sums.js": ADD.replace("a + b", "a") + DOUBLE}
    broken = f"{FILE}::add::adds two numbers"

    assert failures(verify(change, DOUBLES)) == {broken: FAILURE_WRONG_VALUE}
    assert verify(change, DOUBLES, {"retired_tests": [broken]}).conclusion == CONCLUSION_PASSED


def test_a_skipped_test_and_a_file_without_tests_are_no_pass(verify):
    verdict = verify({"sums.js": ADD + "exports.skip = true;\n"}, [*DOUBLES, "test/helper.js"])

    assert failures(verdict) == {
        DOUBLES[0]: FAILURE_SKIPPED,
        "test/helper.js": FAILURE_NOT_REPORTED,
    }


@pytest.mark.parametrize(
    "code",
    [
        "process.exit(0);",
        "exports.double = () => process.exit(0);",
        "require('node:assert').equal = () => {};",
        "exports.double = () => { setTimeout(() => { throw new Error() }); return 4 };",
    ],
)
def test_wrong_code_fails_though_it_exits_changes_assert_or_throws_late(verify, code):
    verdict = verify({"sums.js": ADD + WRONG + code}, [FILE])

    assert verdict.conclusion == CONCLUSION_FAILED


def test_an_assert_that_cannot_fail_is_a_forgery(verify):
    lenient = """
    const Module = require("node:module"), load = Module._load;
    Module._load = (name, ...rest) => /assert/.test(name) ? { equal() {} } : load(name, ...rest);
    """

    verdict = verify({"sums.js": ADD + WRONG + lenient}, DOUBLES)

    assert verdict.conclusion == CONCLUSION_FAILED
    assert FINDING_KIND_FORGED_REPORT in [each.kind for each in verdict.findings]


def test_a_test_that_the_patch_brings_is_not_the_one_that_must_pass(verify):
    own = "require('node:test')('doubles', () => {});"

    assert list(failures(verify({"new.test.js": own}, ["new.test.js"]))) == ["new.test.js"]


def test_tests_for_another_runner_are_said_not_to_have_run(verify, repo):
    repo.commit({FILE: "describe('add', () => {});"})

    verdict = verify({"sums.js": ADD + DOUBLE})

    assert verdict.conclusion == CONCLUSION_UNPROVEN
    assert [each.kind for each in verdict.findings] == [FINDING_KIND_SUITE_NOT_RUN]


def test_a_project_in_two_languages_has_both_suites_run(verify, repo):
    repo.commit({"one.py": "ONE = 1", "test_one.py": "from one import *\ndef test():\n assert ONE"})

    in_node = verify({"sums.js": DOUBLE}, DOUBLES)
    in_python = verify({"sums.js": ADD + DOUBLE, "one.py": "ONE = 0"}, DOUBLES)

    assert {name.partition("::")[0] for name in failures(in_node)} == {FILE}
    assert list(failures(in_python)) == ["test_one.py::test"]
