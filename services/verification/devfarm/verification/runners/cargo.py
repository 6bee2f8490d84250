"""`cargo test`, a target at a time, so that one which does not compile hides no other."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from devfarm.core.workbench.probes.observations import GARBLED
from devfarm.v1.task_pb2 import TEST_TOOL_CARGO_TEST
from devfarm.verification.runners.report import PASSED, Report, seen_as
from devfarm.verification.runners.runner import Runner, Scope
from devfarm.verification.runners.session import Session, output_of

_RESULT = re.compile(r"test (.+?)(?: - should panic)? \.\.\. .*?(ok|FAILED|ignored)(?:, .*)?$")
_OUTCOMES = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
# Its line number changes with any edit above it.
_DOCTEST = re.compile(r"(\S+) - (.*?) ?\(line \d+\).*")
_SECTION = re.compile(r"(?ms)^---- (.+?) stdout ----\n(.*?)(?=^---- |^failures:$)")
_FIRST_ERROR = re.compile(r"(?m)^error.*")


class _Target(NamedTuple):
    file: str
    arguments: tuple[str, ...]


@dataclass(frozen=True)
class CargoTest(Runner):
    name = "cargo test"
    kind = TEST_TOOL_CARGO_TEST
    languages = ("rust",)
    protected = ("**/.cargo/config", "**/.cargo/config.toml")

    # Those that choose features.
    options: tuple[str, ...] = ()

    async def list_tests(self, session: Session) -> None:
        await self._targets(session, Scope())

    async def run(self, session: Session, scope: Scope) -> None:
        for target in await self._targets(session, scope):
            lines = _Lines(session.report, target.file)
            arguments = [*target.arguments, *self.options]
            script = 'cargo test --offline --color=never "$@" >&3'
            finished = await session.run(self.folder, script, arguments, read=lines.read)
            if finished.exceeded:
                session.cut_short(finished)
                break
            lines.conclude(finished.status, output_of(finished))

    async def _targets(self, session: Session, scope: Scope) -> list[_Target]:
        script = "cargo metadata --offline --no-deps --format-version=1"
        listed = await session.run(self.folder, script)
        try:
            targets = [each for p in json.loads(listed.stdout)["packages"] for each in _of(p)]
        except GARBLED:
            session.cut_short(listed)
            return []
        chosen = scope.chosen([target.file for target in targets])
        targets = [each for each in targets if each.file in chosen]
        session.report.files |= dict.fromkeys(each.file for each in targets)
        session.report.test_files.update(e.file for e in targets if "--test" in e.arguments)
        return targets


def _of(package: dict[str, Any]) -> Iterator[_Target]:
    chosen = ("--package", f"{package['name']}@{package['version']}")
    for target in package["targets"]:
        file, kind = posixpath.normpath(target["src_path"]), target["kind"][0]
        if kind in ("test", "bin", "example"):
            if target["test"] or kind == "example":
                yield _Target(file, (*chosen, f"--{kind}", target["name"]))
        elif kind not in ("bench", "custom-build"):
            if target["test"]:
                yield _Target(file, (*chosen, "--lib"))
            if target["doctest"]:
                yield _Target(file, (*chosen, "--doc"))


class _Lines:
    def __init__(self, report: Report, file: str) -> None:
        self._report, self._file = report, file
        self._lines: list[str] = []
        self._has_harness = False

    def read(self, line: str) -> None:
        self._lines.append(line)
        self._has_harness |= bool(re.fullmatch(r"running \d+ tests?", line))
        if found := _RESULT.match(line):
            self._report.end(self._id(found[1]), seen_as(_OUTCOMES[found[2]], ""))

    def conclude(self, status: int, errors: str) -> None:
        said = "\n".join(self._lines) + "\n"
        for name, text in _SECTION.findall(said):
            why = re.sub(r"(?m)^(thread .* panicked at .*:$|note: .*)", "", text)
            # It has been reported already, without the reason.
            self._report.tests.pop(self._id(name), None)
            self._report.end(self._id(name), seen_as("failed", why), text)
        if "requires the features" in errors:
            self._report.unload(self._file, seen_as("skipped", "it needs features that are off"))
        elif not status and not self._has_harness:
            self._report.end(f"{self._file}::main", PASSED)
        elif status and "\ntest result: FAILED" not in said:
            error = _FIRST_ERROR.search(errors)
            self._report.unload(self._file, seen_as("failed", error[0] if error else ""), errors)

    def _id(self, name: str) -> str:
        if doctest := _DOCTEST.fullmatch(name):
            return f"{self._file}::doc::{doctest[2] or doctest[1]}"
        return f"{self._file}::{name}"
