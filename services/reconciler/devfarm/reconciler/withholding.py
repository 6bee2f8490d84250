"""Which of a tree's paths the worker must not see, and which must stay out of the sandbox too."""

import re
from collections.abc import Iterable

from devfarm.core.paths import PLAN_SUFFIX, SEALED_MARK, is_key_file, matcher, matcher_of_tests
from devfarm.core.spec import MAX_SPEC_BYTES, is_spec
from devfarm.core.trees import Trees
from devfarm.v1.checks_pb2 import FORM_MUST_PASS, Check
from devfarm.v1.run_pb2 import Order

# Editors' backups too: spec.md~, spec.md.orig.
_MARKDOWN = re.compile(r"\.(md|mdx|markdown)(~|\.\w+)?$", re.IGNORECASE)
_PLANS_AND_REPORTS = ("*.md", "*.txt", "*.toml", "*.json", "*.xml")


def answer_paths(trees: Trees, tree: str, order: Order) -> set[str]:
    """Specs, plan files, reports and keys."""
    entries = trees.entries(tree)
    this_spec = trees.store(order.spec_text.encode()).object_id
    markdown = [p for p, e in entries.items() if _MARKDOWN.search(p) and e.size <= MAX_SPEC_BYTES]
    other_specs = (
        path
        for path, content in trees.read(tree, markdown).items()
        if is_spec(path, content.decode("utf-8-sig", errors="replace"), order.sealed_headings)
    )
    return {
        *(
            p
            for p, entry in entries.items()
            if p == order.spec_path or entry.object_id == this_spec
        ),
        *other_specs,
        *(path for path in entries if path.endswith(PLAN_SUFFIX)),
        *trees.containing(tree, SEALED_MARK, _PLANS_AND_REPORTS),
        *filter(is_key_file, entries),
    }


def hidden_paths(trees: Trees, tree: str, order: Order, checks: Iterable[Check]) -> set[str]:
    """Tests, and what the project asks to have withheld."""
    is_test = matcher_of_tests(order.project.test_patterns)
    is_withheld = matcher(order.project.withheld_patterns)
    named = {c.source.partition("::")[0] for c in checks if c.form == FORM_MUST_PASS}
    return {p for p in trees.entries(tree) if is_test(p) or is_withheld(p) or p in named}
