"""Runs a project's own test command, for any language, and reads its JUnit report."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from devfarm.core.probes.observations import silence
from devfarm.core.probes.results import Seen
from devfarm.core.probes.workbench import Workbench
from devfarm.core.text import one_line
from devfarm.v1.verdict_pb2 import (
    FAILURE_CRASHED,
    FAILURE_NOT_REPORTED,
    FAILURE_SKIPPED,
    FAILURE_UNSPECIFIED,
    FAILURE_WRONG_VALUE,
)
from devfarm.verification.report import Report

_MOST_REPORT_BYTES = 32 << 20
_PASSED = Seen(FAILURE_UNSPECIFIED, "passed")
_FAILURES = {"failure": FAILURE_WRONG_VALUE, "error": FAILURE_CRASHED, "skipped": FAILURE_SKIPPED}


@dataclass(frozen=True)
class Command:
    command: str
    report: str
    # These came with the patch, and could take the name of a test that must pass.
    ignored: tuple[str, ...]

    async def run(self, bench: Workbench, tree: str, only: Sequence[str] = ()) -> Report:
        async with bench.checkout(bench.trees.without(tree, self.ignored)) as checkout:
            # No report is there at the start, so one that is there at the end is the command's.
            for stale in checkout.folder.glob(self.report) if self.report else ():
                if stale.parent.resolve().is_relative_to(checkout.folder) and not stale.is_dir():
                    stale.unlink()
            finished = await checkout.run_shell(self.command)
            if finished.exceeded:
                return Report(absence=Seen(*silence(finished)), complete=False)
            ending = one_line(finished.stdout[-300:].decode(errors="replace"))
            failed = Seen(FAILURE_WRONG_VALUE, f"[{finished.status}] {ending}")
            if not self.report:
                if finished.status:
                    return Report(unloaded={self.command: failed})
                return Report(tests={self.command: _PASSED})
            try:
                tests = await asyncio.to_thread(_tests_reported, checkout.folder, self.report)
            except (ValueError, LookupError, OSError, ElementTree.ParseError) as error:
                why = one_line(f"{self.report}: {error}; the command ended {failed.observed}")
                return Report(absence=Seen(FAILURE_NOT_REPORTED, why), complete=False)
        is_explained = any(s.failure not in (0, FAILURE_SKIPPED) for s in tests.values())
        if finished.status and not is_explained:
            # It knows of something that its report does not, such as a crash half way.
            return Report(tests=dict.fromkeys(tests, failed))
        return Report(tests=tests)


class _PlainTreeBuilder(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str, system: str) -> None:
        raise ValueError("a report may not have a DOCTYPE")


def _tests_reported(folder: Path, pattern: str) -> dict[str, Seen]:
    tests: dict[str, Seen] = {}
    room = _MOST_REPORT_BYTES
    for path in sorted(folder.glob(pattern)):
        # The command could have made it a link to a file of the host's, or a pipe.
        if not (path.is_file() and path.resolve() == path):
            raise ValueError("it is not a plain file in the tree")
        if (room := room - path.stat().st_size) < 0:
            raise ValueError("it is over 32 MiB")
        parser = ElementTree.XMLParser(target=_PlainTreeBuilder())
        for name, seen in _cases(ElementTree.fromstring(path.read_bytes(), parser)):
            # Tests may share a name, and then the worse stands.
            tests[name] = tests[name] if tests.get(name, _PASSED).failure else seen
    if not tests:
        raise ValueError("no test was reported there")
    return tests


def _cases(root: ElementTree.Element) -> Iterator[tuple[str, Seen]]:
    for case in root.iter("testcase"):
        name = "::".join(filter(None, [case.get("classname"), case.get("name")]))
        problem = next((child for child in case if child.tag in _FAILURES), None)
        if problem is not None:
            why = one_line(problem.get("message") or problem.text or "") or problem.tag
            yield name, Seen(_FAILURES[problem.tag], why)
        elif case.get("status") in ("notrun", "disabled", "skipped"):
            yield name, Seen(FAILURE_SKIPPED, "skipped")
        else:
            yield name, _PASSED
