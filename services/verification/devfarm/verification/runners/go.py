"""`go test`, read from its JSON events."""

import asyncio
import json
import posixpath
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from devfarm.core.text import one_line
from devfarm.core.workbench.probes.observations import GARBLED
from devfarm.v1.task_pb2 import TEST_TOOL_GO_TEST
from devfarm.verification.runners.report import UNREPORTED, Report, seen_as
from devfarm.verification.runners.runner import Runner, Scope
from devfarm.verification.runners.session import Session, output_of

_LISTING = (
    "{{.ImportPath}}\t{{.Dir}}"
    "{{range .TestGoFiles}}\t{{.}}{{end}}{{range .XTestGoFiles}}\t{{.}}{{end}}"
)
_FUNCTION = re.compile(rb"(?m)^func ((?:Test|Example|Fuzz)\w*)\(")
_OUTCOMES = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_CHATTER = re.compile(r"\s*(=== |--- |FAIL|PASS|ok |# |exit status|$)")


@dataclass(frozen=True)
class GoTest(Runner):
    name = "go test"
    kind = TEST_TOOL_GO_TEST
    languages = ("go",)

    # Those that choose what is built, such as -tags.
    options: tuple[str, ...] = ()
    packages: tuple[str, ...] = ("./...",)

    async def list_tests(self, session: Session) -> None:
        await self._packages(session, Scope())

    async def run(self, session: Session, scope: Scope) -> None:
        if not (packages := await self._packages(session, scope)):
            return
        files = [file for each in packages.values() for file in each]
        sources = await asyncio.to_thread(session.trees.read, session.tree, files)
        events = _Events(session.report, packages, sources)
        arguments = ["-json", "-count=1", *self.options, *packages]
        finished = await session.run(self.folder, 'go test "$@" >&3', arguments, read=events.read)
        if finished.exceeded:
            session.cut_short(finished)
        else:
            events.blame_packages(output_of(finished))

    async def _packages(self, session: Session, scope: Scope) -> dict[str, list[str]]:
        """Each package's test files. One that has none must still compile, and is its folder."""
        tags = [option for option in self.options if option.startswith("-tags")]
        arguments = ["-e", "-f", _LISTING, *tags, *self.packages]
        listed = await session.run(self.folder, 'go list "$@"', arguments)
        if listed.status or listed.exceeded:
            session.cut_short(listed)
            return {}
        packages = {}
        for line in listed.stdout.decode(errors="replace").splitlines():
            with suppress(ValueError):
                name, folder, *names = line.split("\t")
                files = [posixpath.normpath(f"{folder}/{each}") for each in names or ["*.go"]]
                if folder and (chosen := scope.chosen(files)):
                    packages[name] = files
                    session.report.files |= dict.fromkeys(chosen)
                    session.report.test_files.update(chosen if names else [])
        return packages


class _Events:
    def __init__(
        self, report: Report, packages: dict[str, list[str]], sources: dict[str, bytes]
    ) -> None:
        self._report, self._packages = report, packages
        self._homes = {
            (package, name.decode()): file
            for package, files in packages.items()
            for file in files
            for name in _FUNCTION.findall(sources.get(file, b""))
        }
        self._output: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._passed: set[str] = set()
        self._explained: set[str] = set()

    def read(self, line: str) -> None:
        with suppress(*GARBLED):
            event = json.loads(line)
            # A build's is named as in "example.com/a [example.com/a.test]".
            package = event.get("Package") or event["ImportPath"].split()[0].removesuffix("_test")
            test, action = event.get("Test", ""), event["Action"]
            self._output[package, test].append(event.get("Output", ""))
            if test and action in _OUTCOMES:
                said = "".join(self._output.pop((package, test)))
                self._report.end(
                    self._id(package, test),
                    seen_as(_OUTCOMES[action], _gist(said)),
                    said,
                    _messages(said),
                )
                self._explained.update([package] * (action == "fail"))
            elif action in ("pass", "skip"):
                self._passed.add(package)

    def blame_packages(self, errors: str) -> None:
        """For a package that did not compile, or died among its tests."""
        for package in self._packages.keys() - self._passed - self._explained:
            own = ("".join(lines) for key, lines in self._output.items() if key[0] == package)
            said = "".join(own) + errors
            for file in self._packages[package]:
                self._report.unload(file, seen_as("failed", _gist(said)), said)
        for package, name in self._homes:
            is_due = name.startswith("Test") and name != "TestMain"
            if is_due and package in self._explained:
                self._report.tests.setdefault(self._id(package, name), UNREPORTED)

    def _id(self, package: str, test: str) -> str:
        names = test.split("/")
        file = self._homes.get((package, names[0]), self._packages[package][0])
        return "::".join([file, *names])


def _gist(said: str) -> str:
    return one_line(next((line for line in said.splitlines() if not _CHATTER.match(line)), ""))


def _messages(said: str) -> str:
    """Without a panic's stack, whose lines move with any edit."""
    return "".join(re.findall(r"(?m)^\s+\w+_test\.go:\d+: .*|^panic: .*", said))
