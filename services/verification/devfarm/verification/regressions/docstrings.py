"""Tries the examples in a changed file's docstrings, where no suite does.

A project may run them in a way that its tree does not show, so a broken one is a doubt.
"""

import asyncio
from collections.abc import Sequence

from devfarm.core.text import one_line
from devfarm.core.workbench.bench import Workbench
from devfarm.v1.verdict_pb2 import FINDING_KIND_BROKEN_EXAMPLE, Finding
from devfarm.verification.runners.report import file_of, finding_of
from devfarm.verification.runners.runner import Scope
from devfarm.verification.runners.suite import Suite
from devfarm.verification.runners.unittest import Unittest


async def broken_examples(
    bench: Workbench, base: str, patched: str, paths: Sequence[str]
) -> list[Finding]:
    sources = await asyncio.to_thread(bench.trees.read, base, paths)
    modules = [path for path, text in sources.items() if path.endswith(".py") and b">>> " in text]
    if not modules:
        return []
    suite = Suite((Unittest(modules=tuple(modules), of_docstrings=True),))
    after = await suite.run(bench, patched, Scope())
    broken = set(after.failed)
    # Twice, since an example may show chance or the time.
    for _ in range(2):
        if broken:
            broken &= (await suite.run(bench, base, Scope())).passed
    detail = "the patch breaks an example in the docstring of"
    return [
        finding_of(FINDING_KIND_BROKEN_EXAMPLE, one_line(f"{detail} {test}"), file_of(test))
        for test in sorted(broken)[:3]
    ]
