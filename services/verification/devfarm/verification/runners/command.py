"""Any command, judged by its JUnit report or else by its exit status."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from devfarm.core.text import one_line
from devfarm.core.workbench.probes.results import Seen
from devfarm.v1.verdict_pb2 import (
    FAILURE_CRASHED,
    FAILURE_NOT_REPORTED,
    FAILURE_SKIPPED,
    FAILURE_WRONG_VALUE,
)
from devfarm.verification.runners.node_tools import LOCAL_PROGRAMS
from devfarm.verification.runners.report import PASSED
from devfarm.verification.runners.runner import Runner, Scope
from devfarm.verification.runners.session import Session, output_of

_MOST_REPORT_BYTES = 32 << 20
_FAILURES = {"failure": FAILURE_WRONG_VALUE, "error": FAILURE_CRASHED, "skipped": FAILURE_SKIPPED}
_OF_TESTING = re.compile(r"(?i)test|check|smoke|spec|makefile|\.sh$|(^|/)(scripts?|tools|ci)/")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
# What tools say, or are told, when one failure keeps other tests from running.
_STOPPED = re.compile(r"Interrupted: |stopping after \d+ fail|collection failure|\[\w+ failed\]")
_STOPPING = re.compile(r"(?<!\S)(-\w?x\w?|--?(maxfail|exitfirst|bail|fail-?fast))\b")


@dataclass(frozen=True)
class Command(Runner):
    name = "a command"
    protected = ("/devfarm.toml",)

    command: str = ""
    report: str = ""
    # Whether it is part of a script in package.json.
    is_npms: bool = False
    # Whether it is devfarm.toml's.
    is_configured: bool = False

    @property
    def test(self) -> str:
        """Its id, where it is one test."""
        return f"cd {self.folder} && {self.command}" if self.folder else self.command

    @property
    def started(self) -> set[str]:
        return set(map(self.from_root, files_run_by(self.command)))

    @property
    def scripts(self) -> set[str]:
        """A command that was only found may start the very program that a patch is to change."""
        return {path for path in self.started if self.is_configured or _OF_TESTING.search(path)}

    async def list_tests(self, session: Session) -> None:
        """It cannot say."""

    async def run(self, session: Session, scope: Scope) -> None:
        report, folder = session.report, session.checkout.folder
        # No report is there at the start, so one that is there at the end is the command's.
        for stale in folder.glob(self.report) if self.report else ():
            if stale.parent.resolve().is_relative_to(folder) and not stale.is_dir():
                stale.unlink()
        start = f"exec 2>&1 3>&- </dev/null\n{LOCAL_PROGRAMS * self.is_npms}"
        finished = await session.run(self.folder, f"{start}\n{self.command}")
        said = output_of(finished)
        failed = Seen(FAILURE_WRONG_VALUE, f"[{finished.status}] {one_line(said[-280:])}")
        if finished.exceeded:
            session.cut_short(finished)
        elif self.report:
            await self._read_report(session, failed if finished.status else None, said)
        elif finished.status:
            report.unload(self.test, failed, said, finished.stdout.decode(errors="replace"))
        else:
            report.end(self.test, PASSED)

    async def _read_report(self, session: Session, failed: Seen | None, said: str) -> None:
        report = session.report
        try:
            cases = await asyncio.to_thread(_cases_reported, session.checkout.folder, self.report)
        except (ValueError, LookupError, OSError, ElementTree.ParseError) as error:
            why = (
                f"{self.report}: {error}; the command ended {failed.observed if failed else 'well'}"
            )
            report.cut_short(Seen(FAILURE_NOT_REPORTED, one_line(why)), said)
            return
        failures = [seen for _, seen, _ in cases if seen.failure not in (0, FAILURE_SKIPPED)]
        for name, seen, detail in cases:
            # It knows of something that its report does not, such as a crash half way.
            report.end(name, failed if failed and not failures else seen, detail)
        if failed and (not failures or self._may_have_stopped(said, failures)):
            why = f"{self.report} may lack tests, since the command ended {failed.observed}"
            report.cut_short(Seen(FAILURE_NOT_REPORTED, one_line(why)), said)

    def _may_have_stopped(self, said: str, failures: list[Seen]) -> bool:
        is_chain = "&&" in self.command and "*" in self.report
        messages = [said, *(seen.observed for seen in failures)]
        return (
            is_chain or bool(_STOPPING.search(self.command)) or any(map(_STOPPED.search, messages))
        )


def files_run_by(command: str) -> set[str]:
    """The scripts that a test command starts."""
    first = re.findall(r"(?:^|[;&|\n])\s*(?:\w+=\S* +)*([\w./-]+)", command)
    interpreted = re.findall(
        r"\b(?:sh|bash|python[\d.]*|node|perl|ruby)(?: +-\S+)* +([\w./-]+)", command
    )
    modules = re.findall(r" -m +([\w.]+)", command)
    return {
        *(word.removeprefix("./") for word in (*first, *interpreted)),
        *(f"{name.replace('.', '/')}{end}" for name in modules for end in (".py", "/__main__.py")),
        *(_MAKEFILES if "make" in first else ()),
    }


class _PlainTreeBuilder(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str, system: str) -> None:
        raise ValueError("a report may not have a DOCTYPE")


def _cases_reported(folder: Path, pattern: str) -> list[tuple[str, Seen, str]]:
    cases: list[tuple[str, Seen, str]] = []
    room = _MOST_REPORT_BYTES
    for path in sorted(folder.glob(pattern)):
        # The command could have made it a link to a file of the host's, or a pipe.
        if not (path.is_file() and path.resolve() == path):
            raise ValueError("it is not a plain file in the tree")
        if (room := room - path.stat().st_size) < 0:
            raise ValueError("it is over 32 MiB")
        parser = ElementTree.XMLParser(target=_PlainTreeBuilder())
        cases += _cases(ElementTree.fromstring(path.read_bytes(), parser))
    if not cases:
        raise ValueError("no test was reported there")
    return cases


def _cases(root: ElementTree.Element) -> Iterator[tuple[str, Seen, str]]:
    for case in root.iter("testcase"):
        name = "::".join(filter(None, [case.get("classname"), case.get("name")]))
        problem = next((child for child in case if child.tag in _FAILURES), None)
        if problem is not None:
            why = one_line(problem.get("message") or problem.text or "") or problem.tag
            yield name, Seen(_FAILURES[problem.tag], why), "".join(case.itertext())
        elif case.get("status") in ("notrun", "disabled", "skipped"):
            yield name, Seen(FAILURE_SKIPPED, "skipped"), ""
        else:
            yield name, PASSED, ""
