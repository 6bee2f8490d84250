"""`node --test`: each file in a process of its own, with checks after its tests that must fail."""

import asyncio
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from devfarm.core.paths import language_of, matcher
from devfarm.core.trees.conventions import holds_tests
from devfarm.core.workbench.runtime import PROBES
from devfarm.v1.task_pb2 import TEST_TOOL_NODE_TEST
from devfarm.verification.runners.node_tools import LOCAL_PROGRAMS
from devfarm.verification.runners.runner import Runner, Scope
from devfarm.verification.runners.session import (
    Session,
    new_canaries,
    output_of,
    take_canaries,
    why_it_ended,
)

_PROBE = (f"--test-reporter={(PROBES / 'node_testing.mjs').as_uri()}", PROBES / "node_main.mjs")
# What `node --test` runs, and the other usual places. It has no way to list them.
_USUAL = (
    *("*[-._]test.*", "test-*", "test.*", "*.spec.*", "**/test/**", "**/tests/**"),
    *("**/__tests__/**", "!**/*fixtures*/**"),
)
_NEVER = ("!**/node_modules/**", "!*.d.ts")


def is_script(path: str) -> bool:
    return language_of(path) in ("javascript", "typescript")


@dataclass(frozen=True)
class NodeTest(Runner):
    name = "node --test"
    kind = TEST_TOOL_NODE_TEST
    languages = ("javascript", "typescript")
    protected = ("node_modules", ".npmrc", "node.config.json")

    # For the shell, with its variables and options.
    command: str = "node"
    # From its folder. Without them, the usual names.
    globs: tuple[str, ...] = ()
    # Whether to pass over a file that does not use node:test, as beside another tool.
    only_its_own: bool = False

    async def list_tests(self, session: Session) -> None:
        await asyncio.to_thread(self._files, session, Scope())

    async def run(self, session: Session, scope: Scope) -> None:
        report = session.report
        script = f"{LOCAL_PROGRAMS}\n{self.command} {shlex.join(map(str, _PROBE))}"
        for file in await asyncio.to_thread(self._files, session, scope):
            canaries = new_canaries()
            orders = {"file": file, "canaries": canaries}
            finished = await session.run(self.folder, script, orders=orders)
            if not take_canaries(report, [f"{file}::{name}" for name in canaries]):
                report.unload(file, why_it_ended(finished), output_of(finished))
            elif why := report.unloaded.get(file):
                report.unload(file, why)
            if finished.exceeded:
                session.cut_short(finished)
                break

    def _files(self, session: Session, scope: Scope) -> list[str]:
        start = f"{self.folder}/" if self.folder else ""
        is_test = matcher([*(_patterns(self.globs) or _USUAL), *_NEVER])
        named = {name.partition("::")[0] for name in scope.named}
        found = [
            path
            for path in session.trees.entries(session.tree)
            if path.startswith(start) and is_script(path)
            if path in named or is_test(path.removeprefix(start))
        ]
        sources = session.trees.read(session.tree, scope.chosen(found))
        files = [
            file
            for file, source in sources.items()
            if not self.only_its_own or re.search(rb"node:(test|assert)", source)
        ]
        session.report.files |= dict.fromkeys(files)
        session.report.test_files.update(file for file in files if holds_tests(file, sources[file]))
        return files


def _patterns(globs: Sequence[str]) -> list[str]:
    """In the syntax of .gitignore, which has no braces."""
    patterns = []
    for glob in globs:
        if choice := re.search(r"\{([^{}]*)\}", glob):
            patterns += _patterns(
                [glob.replace(choice[0], each, 1) for each in choice[1].split(",")]
            )
        else:
            patterns.append("/" + glob.removeprefix("./"))
    return patterns
