"""Puts the base's tests and runner back into a patched tree, and says what it did to them."""

import configparser
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from devfarm.core.paths import matcher
from devfarm.core.trees import Trees
from devfarm.v1.verdict_pb2 import FINDING_KIND_CHANGED_RUNNER, FINDING_KIND_CHANGED_TEST, Finding
from devfarm.verification.runners import RUNNERS
from devfarm.verification.runners.report import file_of, finding_of, is_among
from devfarm.verification.tampering import additions, weakening

_is_runner_file = matcher(pattern for runner in RUNNERS for pattern in runner.protected)
_RUNNER_PARTS = {name: read for runner in RUNNERS for name, read in runner.settings.items()}


@dataclass(frozen=True)
class Restored:
    # With the base's tests, and the patch's new ones.
    tree: str
    # With the base's tests alone: a new one could meddle with them, or shadow a module.
    tree_for_runner: str
    findings: list[Finding]


def restore(
    trees: Trees,
    base: str,
    patched: str,
    test_paths: Collection[str],
    runner_paths: Collection[str],
    retired: Sequence[str],
) -> Restored:
    before, after = trees.entries(base), trees.entries(patched)
    put_back, new_tests, findings = [], [], []
    for path in trees.changed_paths(base, patched):
        if (
            path in runner_paths
            or _is_runner_file(path)
            or _changes_runner_part(trees, base, patched, path)
        ):
            put_back.append(path)
            detail = f"the patch changes how tests are run ({path})"
            findings.append(finding_of(FINDING_KIND_CHANGED_RUNNER, detail, path))
        elif path in test_paths and path not in before:
            new_tests.append(path)
        elif path in test_paths:
            put_back.append(path)
            old, new = (trees.read(tree, [path]).get(path, b"") for tree in (base, patched))
            if not (old == new or is_among(path, retired) or _only_adds(path, old, new, retired)):
                did = "changes" if path in after else "removes"
                detail = f"the patch {did} existing tests ({path})"
                findings.append(finding_of(FINDING_KIND_CHANGED_TEST, detail, path))
    tree = trees.changed(patched, {path: before.get(path) for path in put_back})
    return Restored(tree, trees.without(tree, new_tests), findings)


def changed_inline_tests(
    trees: Trees, base: str, patched: str, homes: Collection[str], retired: Sequence[str]
) -> Iterator[Finding]:
    """A test that lives in the source cannot be put back without undoing the patch."""
    # Python's doctests are retired by their file, since their ids are those of what they document.
    exempt = {file_of(name) for name in retired if not file_of(name).endswith(".rs")}
    paths = [path for path in homes if path not in exempt and not is_among(path, retired)]
    new = trees.read(patched, paths)
    for path, old in trees.read(base, paths).items():
        if additions.can_read(path):
            is_kept = additions.keeps_inline_tests(path, old, new.get(path, b""), retired)
        else:
            is_kept = weakening.keeps_inline_tests(path, old, new.get(path, b""))
        if not is_kept:
            detail = f"the patch changes tests that stand in the source ({path})"
            yield finding_of(FINDING_KIND_CHANGED_TEST, detail, path)


def _only_adds(path: str, old: bytes, new: bytes, retired: Sequence[str]) -> bool:
    if additions.can_read(path):
        return additions.only_adds_tests(path, old, new, retired)
    # In a language that is not read here, even an added line could be an early return.
    return path.endswith(".py") and weakening.only_adds(path, old, new, retired)


def _changes_runner_part(trees: Trees, base: str, patched: str, path: str) -> bool:
    if not (read := _RUNNER_PARTS.get(PurePosixPath(path).name)):
        return False
    try:
        return read(trees.text(base, path)) != read(trees.text(patched, path))
    except (ValueError, AttributeError, configparser.Error):
        return True
