"""Which of a tree's paths the worker must not see, and which must stay out of the sandbox too."""

import heapq
import os
from collections.abc import Callable, Iterable, Iterator

from devfarm.core.paths import (
    PLAN_SUFFIX,
    SEALED_MARK,
    holds_keys,
    is_key_file,
    language_of,
    matcher,
)
from devfarm.core.spec import MAX_SPEC_BYTES, is_markdown, is_spec, is_version_of, read_spec
from devfarm.core.trees import Trees
from devfarm.core.trees.conventions import conventional_tests
from devfarm.v1.run_pb2 import Order, Run

_PLANS_AND_REPORTS = ("*.md", "*.txt", "*.log", "*.toml", "*.toml[.~]*", "*.json", "*.xml")


def answer_paths(trees: Trees, tree: str, order: Order) -> set[str]:
    """Specs, plan files, reports and keys."""
    entries = trees.entries(tree)
    this_spec = trees.store(order.spec_text.encode()).object_id
    markdown = _texts(trees, tree, filter(is_markdown, entries))
    return {
        *(
            p
            for p, entry in entries.items()
            if p == order.spec_path or entry.object_id == this_spec
        ),
        *_versions_of_spec(trees, tree, order),
        *(path for path, text in markdown if is_spec(path, text, order.sealed_headings)),
        *(path for path in entries if PLAN_SUFFIX in path),
        *trees.containing(tree, SEALED_MARK, _PLANS_AND_REPORTS),
        *filter(holds_keys, entries),
    }


def hidden_paths(trees: Trees, tree: str, order: Order) -> set[str]:
    """What the project asks to have withheld, and the tests that are known without its tools."""
    asked = filter(matcher(order.project.withheld_patterns), trees.entries(tree))
    return conventional_tests(trees, tree, order.project.test_patterns).union(asked)


def matcher_of_protected(run: Run) -> Callable[[str], bool]:
    """The paths that the worker may not write, whether or not they exist."""
    withheld = list(map(os.fsdecode, run.division.withheld_paths))
    by_pattern = matcher(run.order.project.withheld_patterns)

    def is_protected(path: str) -> bool:
        # A file and a folder of one name clash too.
        clashes = (f"{path}/".startswith(f"{w}/") or w.startswith(f"{path}/") for w in withheld)
        return is_key_file(path) or by_pattern(path) or any(clashes)

    return is_protected


def _versions_of_spec(trees: Trees, tree: str, order: Order) -> Iterator[str]:
    """Under any name: a draft, an edited copy, or the spec that a plan file was written from."""
    public_text = read_spec(order.spec_text, order.sealed_headings).public_text
    longest = heapq.nlargest(3, public_text.splitlines(), key=len)
    # Git looks for each line by itself.
    if lines := "\n".join(line.strip()[:200] for line in longest if line.strip()):
        prose = (path for path in trees.containing(tree, lines, []) if not language_of(path))
        for path, text in _texts(trees, tree, prose):
            if is_version_of(public_text, text, order.sealed_headings):
                yield path


def _texts(trees: Trees, tree: str, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    small = [path for path in paths if trees.entries(tree)[path].size <= MAX_SPEC_BYTES]
    for path, content in trees.read(tree, small).items():
        yield path, content.decode("utf-8-sig", errors="replace")
