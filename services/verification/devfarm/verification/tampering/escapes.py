"""Finds the entries of a patched tree that lead out of it."""

import os
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from devfarm.core.text import valid
from devfarm.core.trees import LINK, SUBMODULE, Trees
from devfarm.v1.verdict_pb2 import FINDING_KIND_REFUSED_PATCH, Finding


def escapes(trees: Trees, tree: str, changed: Sequence[str]) -> Iterator[Finding]:
    entries = trees.entries(tree)
    for path in (each for each in changed if each in entries):
        if entries[path].mode == SUBMODULE:
            yield _refusal(path, "points a submodule at code that cannot be verified")
        elif entries[path].mode == LINK and _leaves(
            path, os.fsdecode(trees.read(tree, [path])[path])
        ):
            yield _refusal(path, "is a link that leads out of the tree")


def _leaves(path: str, target: str) -> bool:
    parts = [part for part in target.lower().split("/") if part not in ("", ".")]
    downward = list(dropwhile(lambda part: part == "..", parts))
    climbs_out = len(parts) - len(downward) > path.count("/")
    # A `..` after a name could come out anywhere, if that name is a link too.
    return target.startswith("/") or climbs_out or ".." in downward or ".git" in downward


def _refusal(path: str, why: str) -> Finding:
    return Finding(kind=FINDING_KIND_REFUSED_PATCH, path=valid(path), detail=valid(f"{path} {why}"))
