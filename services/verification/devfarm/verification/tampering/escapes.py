"""Finds the entries of a patched tree that lead out of it."""

import os
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from devfarm.core.trees import LINK, SUBMODULE, Trees
from devfarm.v1.verdict_pb2 import FINDING_KIND_REFUSED_PATCH, Finding
from devfarm.verification.runners.report import finding_of


def escapes(trees: Trees, tree: str, changed: Sequence[str]) -> Iterator[Finding]:
    entries = trees.entries(tree)
    for path in (each for each in changed if each in entries):
        if (mode := entries[path].mode) == SUBMODULE:
            why = "points a submodule at code that cannot be verified"
        elif mode == LINK and _leaves(path, os.fsdecode(trees.read(tree, [path])[path])):
            why = "is a link that leads out of the tree"
        else:
            continue
        yield finding_of(FINDING_KIND_REFUSED_PATCH, f"{path} {why}", path)


def _leaves(path: str, target: str) -> bool:
    parts = [part for part in target.lower().split("/") if part not in ("", ".")]
    downward = list(dropwhile(lambda part: part == "..", parts))
    climbs_out = len(parts) - len(downward) > path.count("/")
    # A `..` after a name could come out anywhere, if that name is a link too.
    return target.startswith("/") or climbs_out or ".." in downward or ".git" in downward
