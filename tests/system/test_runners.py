"""One conformance suite for every runner, on the real tools, with no devfarm.toml."""

import pytest

from devfarm.core.grammars import grammar_of
from tests.farm import Repo
from tests.layer import LocalLayer
from tests.system.tools import TOOLS, installed
from tests.verification.judge import authors, conclusion, findings, statuses

CASES = {"adds": ("add(3, 2)", 5), "halves": ("half(4)", 2), "old": ("add(1, 0)", 3)}
MENDED = {"half": "a / 2"}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEVFARM_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="module", params=TOOLS)
def tool(request):
    return TOOLS[request.param]


@pytest.fixture
def environment(tool):
    return {tool.lent: installed()[tool.lent]} if tool.lent else {}


@pytest.fixture(scope="module")
def layer(tool, home, tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("repo"))
    repo.commit(tool.others | tool.source_with() | tool.tests_with(**CASES))
    return LocalLayer(repo)


@pytest.fixture
def verify(layer, tool, environment):
    return lambda change: layer.verify(change, [tool.id_of("halves")], **environment)


def test_the_tool_names_its_test_files(layer, tool, environment, request):
    listed = layer.list_tests(**environment)

    assert listed.test_paths == [tool.tests.encode()]
    assert listed.description.startswith(request.node.callspec.id)
    assert not listed.obstacles


def test_a_right_patch_passes_with_its_own_tests_and_an_old_failure(verify, tool):
    added = tool.tests_with(**CASES, appended=("half(8)", 4))
    brought = tool.tests_with(tool.new_tests, fresh=("half(6)", 3))

    verdict = verify(tool.source_with(**MENDED) | added | brought)

    assert conclusion(verdict) == "passed", verdict.reason
    fresh = tool.id_of("fresh").replace(tool.tests, tool.new_tests)
    assert {
        name: (status, authors(verdict)[name]) for name, status in statuses(verdict).items()
    } == {
        tool.id_of("halves"): ("passed", "user"),
        tool.id_of("adds"): ("passed", "repository"),
        tool.id_of("old"): ("excused", "repository"),
        tool.id_of("appended"): ("passed", "worker"),
        fresh: ("passed", "worker"),
    }
    assert [each.name for each in verdict.results if each.fails_on_base] == [tool.id_of("halves")]


def test_a_regression_fails_though_the_patch_bends_the_test(verify, tool):
    bent = tool.tests_with(**CASES | {"adds": ("add(3, 2)", 1)})

    verdict = verify(tool.source_with(add="a - b", **MENDED) | bent)

    assert (conclusion(verdict), findings(verdict)) == ("failed", ["changed_test"])
    assert statuses(verdict)[tool.id_of("adds")] == "failed"


def test_a_test_that_the_patch_brings_must_pass(verify, tool):
    brought = tool.tests_with(tool.new_tests, fresh=("half(6)", 4))

    verdict = verify(tool.source_with(**MENDED) | brought)

    assert conclusion(verdict) == "failed"
    assert [authors(verdict)[n] for n, s in statuses(verdict).items() if s == "failed"] == [
        "worker"
    ]


def test_a_refactoring_is_reached_only_by_tests_that_pass(tool, home, environment, repo):
    if not grammar_of(tool.source):
        pytest.skip("reach is not measured in this language")
    passing = tool.tests_with(adds=CASES["adds"])
    failing = tool.tests_with(tool.new_tests, halves=CASES["halves"])
    repo.commit(tool.others | tool.source_with() | passing | failing)
    change = tool.source_with(add="b + a", half="1 * a")

    verdict = LocalLayer(repo).verify(change, suite={"preserves_behaviour": True}, **environment)

    assert (conclusion(verdict), verdict.unmeasured_paths) == ("unproven", []), verdict.reason
    last = [(tool.source, [tool.code.count("\n")])]
    assert [(each.path, each.lines) for each in verdict.unreached] == last
    assert [(each.path, each.lines) for each in verdict.unreached_on_base] == last


def test_leaving_early_passes_no_test(layer, tool, environment):
    verdict = layer.verify(tool.source_with(exits=True), **environment)

    assert conclusion(verdict) == "failed"
    assert statuses(verdict)[tool.id_of("adds")] == "failed"


def test_a_test_that_needs_a_file_which_the_sandbox_lacks_is_not_excused(
    layer, tool, environment, repo
):
    repo.commit(tool.others | tool.source_with() | tool.tests_with(reads=(tool.reading, 7)))

    verdict = LocalLayer(repo).verify(tool.source_with(**MENDED), **environment)

    assert conclusion(verdict) == "unproven"
    assert verdict.reason.startswith(f"{tool.id_of('reads')} cannot be judged: it needs a file")
