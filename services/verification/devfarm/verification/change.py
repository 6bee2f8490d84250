"""A patch, sorted into its code and its tests."""

from collections.abc import Sequence
from dataclasses import dataclass

from devfarm.core.paths import language_of
from devfarm.core.text import valid
from devfarm.core.trees.conventions import conventional_tests
from devfarm.core.workbench.bench import Workbench
from devfarm.v1.verdict_pb2 import FINDING_KIND_SUITE_NOT_RUN, Finding
from devfarm.v1.verification_pb2 import VerifyRequest
from devfarm.verification.finding.survey import Survey
from devfarm.verification.tampering import Restored, changed_inline_tests, restore


@dataclass(frozen=True)
class Change:
    patched: str
    restored: Restored
    # The base's, and the patch's new ones.
    test_paths: frozenset[str]
    # The changed paths that are not tests.
    changed: Sequence[str]
    # Those of them that are still there.
    code: Sequence[str]
    # The files in which the patch may have written tests.
    brought: Sequence[str]


def read_change(
    bench: Workbench, request: VerifyRequest, survey: Survey, patched: str, changed: Sequence[str]
) -> Change:
    trees, base = bench.trees, request.tree_id
    new = set(changed) - trees.entries(base).keys()
    tests = survey.with_named(request.checks)
    tests |= conventional_tests(trees, patched, request.test_patterns, among=new)
    retired = request.suite.retired_tests
    restored = restore(trees, base, patched, tests, survey.runner_paths, retired)
    others = [path for path in changed if path not in tests]
    # Only a tool can say whether it takes a new source file for a test.
    brought = [p for p in changed if p in tests or (p in new and survey.suites and language_of(p))]
    return Change(
        patched,
        restored,
        tests,
        others,
        [path for path in others if path in trees.entries(restored.tree)],
        [path for path in brought if path in trees.entries(patched)],
    )


def doubts(
    bench: Workbench, request: VerifyRequest, survey: Survey, change: Change
) -> list[Finding]:
    """What running the tests cannot show."""
    has_cargo = any(suite.tools and suite.speaks("rust") for suite in survey.suites)
    homes = survey.source_with_tests
    homes = {p for p in change.changed if p in homes or (has_cargo and p.endswith(".rs"))}
    base, tree, retired = request.tree_id, change.restored.tree, request.suite.retired_tests
    untried = {
        "looks like a test, and no tool runs it; set test_command in devfarm.toml": (
            survey.unfound(change.changed)
        ),
        "is built from source that the patch changes, so the tests ran without it": (
            bench.stale_files(tree)
        ),
    }
    return [
        *changed_inline_tests(bench.trees, base, tree, homes, retired),
        *(
            Finding(kind=FINDING_KIND_SUITE_NOT_RUN, path=path, detail=f"{path} {why}")
            for why, paths in untried.items()
            for path in map(valid, paths[:1])
        ),
    ]
