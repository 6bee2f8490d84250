"""Runners that work one after another in one checkout, as the parts of a test command do."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from devfarm.core.workbench.bench import Workbench
from devfarm.core.workbench.probes.results import Seen
from devfarm.v1.verdict_pb2 import FAILURE_OVER_LIMIT
from devfarm.verification.runners.command import Command
from devfarm.verification.runners.report import Report, file_of, selects
from devfarm.verification.runners.runner import Runner, Scope
from devfarm.verification.runners.session import Session, open_session

# With less, tests fail in ways that need not name the disk.
_LEAST_FREE_BYTES = 4 << 20


@dataclass(frozen=True)
class Suite:
    steps: tuple[Runner, ...]
    # Those that no other suite has. None where the tool cannot say.
    files: tuple[str, ...] | None = None
    bytecode: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def tools(self) -> list[Runner]:
        return [step for step in self.steps if not isinstance(step, Command)]

    @property
    def name(self) -> str:
        first = (self.tools or self.steps)[0]
        name = f"`{first.command.strip()}`" if isinstance(first, Command) else first.name
        return f"{name} in {first.folder}/" if first.folder else name

    def speaks(self, language: str) -> bool:
        return not self.tools or any(language in tool.languages for tool in self.tools)

    async def list_tests(self, bench: Workbench, tree: str) -> Report:
        if not self.tools:
            return Report()
        async with open_session(bench, tree, Report(), {}) as session:
            for step in self._up_to_last_tool():
                if isinstance(step, Command):
                    # It may build what the tool then finds.
                    await step.run(session.apart(), Scope())
                else:
                    await step.list_tests(session)
            return session.report

    async def run(
        self, bench: Workbench, tree: str, scope: Scope, report: Report | None = None
    ) -> Report:
        """A report that is passed in can be looked at while the tests run."""
        is_whole = not scope.named and scope.only is None and scope.files == self.files
        async with open_session(bench, tree, report or Report(), self.bytecode) as session:
            for step in self.steps if is_whole or not self.tools else self._up_to_last_tool():
                if scope.only is not None and isinstance(step, Command):
                    # It may build what the tool needs, but what it runs is reached by no test.
                    await step.run(session.apart(), scope)
                    await session.run("", ': >"$DEVFARM_REACH/reached"')
                elif len(self.tools) > 1 and step in self.tools:
                    await _run_own_share(step, session, scope)
                else:
                    await step.run(session, scope)
            _mind_the_disk(session)
            return session.report

    def _up_to_last_tool(self) -> Sequence[Runner]:
        return self.steps[: max(map(self.steps.index, self.tools)) + 1]


async def _run_own_share(tool: Runner, session: Session, scope: Scope) -> None:
    """Told to run another tool's files, it might try."""
    await tool.list_tests(listing := session.apart())
    if not listing.report.complete:
        await tool.run(session, Scope())
    elif files := scope.chosen(list(listing.report.files)):
        named = [name for name in scope.named if any(selects(file_of(name), f) for f in files)]
        await tool.run(session, replace(scope, files=files, named=named))


def _mind_the_disk(session: Session) -> None:
    if shutil.disk_usage(session.checkout.notes.parent).free < _LEAST_FREE_BYTES:
        session.report.cut_short(Seen(FAILURE_OVER_LIMIT, "No space left on device"))
