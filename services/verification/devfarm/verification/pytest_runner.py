"""Runs pytest in the sandbox, and reads its report with suspicion."""

import json
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from devfarm.core.probes.observations import GARBLED, records, silence
from devfarm.core.probes.results import Seen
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
from devfarm.verification.report import Report

_ALWAYS = ("--rootdir=.", "--continue-on-collection-errors", "--tb=line", "--no-header")
_USAGE_ERROR = 4
_CANARIES = 4


async def run_pytest(
    bench: Workbench,
    tree: str,
    arguments: Sequence[str] = (),
    *,
    kept: Iterable[str] = (),
    ignored: Iterable[str] = (),
) -> tuple[Report, Finished]:
    canaries = [f"test_{secrets.token_hex(6)}" for _ in range(_CANARIES)]
    orders = {"kept": list(kept), "ignored": list(ignored), "canaries": canaries}
    async with bench.checkout(tree) as checkout:
        # The project's default options may need a plugin that is not here.
        for options in ((), ("-o", "addopts=")):
            orders["arguments"] = [*_ALWAYS, *options, *arguments]
            finished = await checkout.run_probe("testing", json.dumps(orders).encode())
            if finished.status != _USAGE_ERROR or b"unrecognized arguments" not in finished.stderr:
                break
    # Each run has a folder of its own, which must not show in the id of a parametrised test.
    placeless = finished.report.replace(bytes(checkout.folder), b".")
    return _read(replace(finished, report=placeless), canaries), finished


def _read(finished: Finished, canaries: list[str]) -> Report:
    report = Report(absence=Seen(*silence(finished)))
    collected: list[str] = []
    for record in records(finished):
        with suppress(*GARBLED):
            collected += map(str, record.get("collected", []))
            _take(report, record)
    doomed = [report.tests.pop(f"::{name}", None) for name in canaries]
    report.complete = not finished.exceeded and None not in doomed
    for test in collected:
        report.tests.setdefault(test, report.absence)
    # They run last, so a run that dies among its tests explains their absence. One that claims
    # to have finished every test does not.
    claims_all = bool(report.tests) and report.absence not in report.tests.values()
    report.forged = any(
        claims_all and not finished.exceeded
        if seen is None
        else seen.failure in (FAILURE_UNSPECIFIED, FAILURE_SKIPPED)
        for seen in doomed
    )
    if report.complete:
        report.absence = Report().absence
    return report


def _take(report: Report, record: dict[str, Any]) -> None:
    report.test_files.update(map(str, record.get("test_files", [])))
    report.plugin_files.update(map(str, record.get("plugin_files", [])))
    if "uncollected" in record:
        report.unloaded[str(record["uncollected"])] = _seen(record)
    elif "ended" in record:
        # A failure in set-up, tear-down or a subtest stands, whatever else is said of the test.
        earlier = report.tests.get(test := str(record["ended"]))
        report.tests[test] = earlier if earlier and earlier.failure else _seen(record)


def _seen(record: dict[str, Any]) -> Seen:
    why = one_line(str(record["why"]))
    if record["outcome"] == "passed":
        return Seen(FAILURE_UNSPECIFIED, "passed")
    if record["outcome"] == "skipped":
        return Seen(FAILURE_SKIPPED, why or "skipped")
    if why.startswith(("ImportError", "ModuleNotFoundError", "AttributeError: module")):
        return Seen(FAILURE_MISSING_NAME, why)
    if "DID NOT RAISE" in why:
        return Seen(FAILURE_WRONG_ERROR, why)
    return Seen(
        FAILURE_WRONG_VALUE if why.startswith(("assert", "AssertionError")) else FAILURE_CRASHED,
        why,
    )
