"""Gives each test file to the first suite that can load it."""

from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

from devfarm.v1.verdict_pb2 import FAILURE_SKIPPED
from devfarm.verification.finding.project import Project
from devfarm.verification.runners.report import Report, file_of, selects
from devfarm.verification.runners.runner import Runner
from devfarm.verification.runners.suite import Suite


@dataclass
class _Answer:
    suite: Suite
    report: Report
    # The files that it was asked for. Only while one of them is left does its failure matter.
    wanted: Collection[str]
    is_optional: bool
    # The files in which it has tests that the suites before it leave out.
    shared: set[str]


@dataclass
class Search:
    project: Project
    # The tests by convention.
    likely: Collection[str]
    question: Callable[[Suite, "Search"], Awaitable[Report]]
    # The only files to consider.
    among: Collection[str] | None = None
    _answers: list[_Answer] = field(default_factory=list)
    _owners: dict[str, _Answer] = field(default_factory=dict)

    async def ask(
        self,
        *steps: Runner,
        wanted: Collection[str] = (),
        optional: bool = False,
        shares: bool = False,
    ) -> Report:
        """What an `optional` suite cannot load is no test: the project does not run it either."""
        report = await self.question(Suite(steps), self)
        known = (each.report.expected for each in self._answers if each.report.complete)
        fresh = set(report.expected).difference(*known) if shares else set()
        answer = _Answer(Suite(steps), report, wanted, optional, set(map(file_of, fresh)))
        self._answers.append(answer)
        for file in report.files:
            why = report.why_unloaded(file)
            if report.complete and (not why or why.failure == FAILURE_SKIPPED):
                self._owners.setdefault(file, answer)
        return report

    def left(self, paths: Iterable[str]) -> list[str]:
        """Those that no suite has loaded yet."""
        return [
            path
            for path in paths
            if path not in self._owners and (self.among is None or path in self.among)
        ]

    def found(self) -> list[tuple[Suite, Report]]:
        """Each suite with what it answered, without what became another's."""
        owners, found = dict(self._owners), []
        for answer in self._answers:
            suite, report = replace(answer.suite, bytecode=answer.report.bytecode), answer.report
            if not answer.is_optional:
                for name in [*report.files, *report.unloaded]:
                    for file in self._files_under(name, answer) or [name]:
                        owners.setdefault(file, answer)
            own = [
                file for file, owner in owners.items() if owner is answer or file in answer.shared
            ]
            unloaded = {
                name: why
                for name, why in report.unloaded.items()
                if (name not in self.project.paths and not self._files_under(name, answer))
                or any(selects(name, file) for file in own)
            }
            report = replace(report, files=dict.fromkeys(own), unloaded=unloaded)
            if report.complete and (own or len(suite.tools) < len(suite.steps)):
                found.append((replace(suite, files=tuple(own) if suite.tools else None), report))
            elif not (report.complete or answer.is_optional) and (
                not answer.wanted
                or any(file not in owners or file in own for file in answer.wanted)
            ):
                found.append((suite, report))
        return found

    def _files_under(self, folder: str, answer: _Answer) -> list[str]:
        if folder not in answer.report.unloaded or folder in self.project.paths:
            return []
        return [file for file in answer.wanted if folder == "." or selects(folder, file)]
