"""Runs node:test files in the sandbox, one process each, and reads the reports with suspicion."""

import json
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from devfarm.core.paths import language_of, matcher
from devfarm.core.probes.observations import GARBLED, records, silence
from devfarm.core.probes.results import Seen
from devfarm.core.probes.runtime import PROBES
from devfarm.core.probes.workbench import Workbench
from devfarm.core.sandbox import Finished
from devfarm.core.text import one_line
from devfarm.v1.verdict_pb2 import (
    FAILURE_CRASHED,
    FAILURE_MISSING_NAME,
    FAILURE_SKIPPED,
    FAILURE_UNSPECIFIED,
    FAILURE_WRONG_ERROR,
    FAILURE_WRONG_VALUE,
)
from devfarm.verification.report import Report, selects

_CANARIES = 4
_COMMAND = (
    "node",
    f"--test-reporter={(PROBES / 'node_testing.mjs').as_uri()}",
    str(PROBES / "node_main.mjs"),
)
# What `node --test` runs, and the other usual places.
_has_test_name = matcher(
    [
        *("*[-._]test.*", "test-*", "test.*", "*.spec.*", "**/test/**", "**/tests/**"),
        *("**/__tests__/**", "!**/node_modules/**", "!**/*fixtures*/**", "!*.d.ts"),
    ]
)


def is_script(path: str) -> bool:
    return language_of(path) in ("javascript", "typescript")


def is_node_test(path: str) -> bool:
    return is_script(path) and _has_test_name(path)


@dataclass(frozen=True)
class NodeTest:
    # The base's own: those that came with the patch prove nothing.
    files: tuple[str, ...]

    async def run(self, bench: Workbench, tree: str, only: Sequence[str] = ()) -> Report:
        report, deadline = Report(), time.monotonic() + bench.limits.seconds
        async with bench.checkout(tree) as checkout:
            for file in self._chosen(bench, tree, only):
                canaries = [secrets.token_hex(6) for _ in range(_CANARIES)]
                orders = json.dumps({"file": file, "canaries": canaries}).encode()
                left = bench.allowing(max(deadline - time.monotonic(), 0.001))
                finished = await replace(checkout, bench=left).run(_COMMAND, orders)
                _take(report, file, finished, canaries)
                if finished.exceeded:
                    report.complete, report.absence = False, Seen(*silence(finished))
                    break
        return report

    def _chosen(self, bench: Workbench, tree: str, only: Sequence[str]) -> list[str]:
        if only:
            named = {name.partition("::")[0] for name in only}
            return [file for file in self.files if any(selects(name, file) for name in named)]
        if "package.json" in bench.trees.entries(tree):
            return list(self.files)
        # In a project of another kind, a script among the tests may be their data.
        sources = bench.trees.read(tree, self.files)
        return [file for file, source in sources.items() if b"node:" in source]


def _take(report: Report, file: str, finished: Finished, canaries: list[str]) -> None:
    tests: dict[str, Seen] = {}
    for record in records(finished):
        with suppress(*GARBLED):
            if "unloaded" in record:
                report.unloaded[file] = _seen(record)
            else:
                # Tests may share a name, and then the worse stands.
                earlier = tests.get(name := str(record["ended"]))
                tests[name] = earlier if earlier and earlier.failure else _seen(record)
    doomed = [tests.pop(name, None) for name in canaries]
    if any(seen and seen.failure in (FAILURE_UNSPECIFIED, FAILURE_SKIPPED) for seen in doomed):
        report.forged = True
    if None in doomed or finished.exceeded:
        report.unloaded.setdefault(file, Seen(*silence(finished)))
    if tests:
        report.test_files.add(file)
    for name, seen in tests.items():
        # Nothing passes in a file that did not get to its end: the rest of it is unknown.
        report.tests[f"{file}::{name}"] = seen if seen.failure else report.unloaded.get(file, seen)


def _seen(record: dict[str, Any]) -> Seen:
    why, code = one_line(str(record["why"])), str(record.get("code"))
    if record["outcome"] == "passed":
        return Seen(FAILURE_UNSPECIFIED, "passed")
    if record["outcome"] == "skipped":
        return Seen(FAILURE_SKIPPED, "skipped")
    if code.endswith("MODULE_NOT_FOUND") or "export named" in why or "is not a function" in why:
        return Seen(FAILURE_MISSING_NAME, why)
    if "Missing expected" in why:
        return Seen(FAILURE_WRONG_ERROR, why)
    return Seen(FAILURE_WRONG_VALUE if code == "ERR_ASSERTION" else FAILURE_CRASHED, why)
