"""Verifies harmless patches and planted regressions in real releases: python -m benchmarks.releases

The releases are listed in releases.toml, and kept with their patches under .bench/releases.
No model is called. The exit status is 1 if a regression passes.
"""

import argparse
import hashlib
import json
import os
import statistics
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.journal import Journal, print_table
from benchmarks.releases_checkout import Checkout, toolchain
from benchmarks.releases_list import Release, load_releases
from benchmarks.releases_planting import Planting, UnfitError, planting_of, with_function
from tests.farm import Farm
from tests.scripted_model import ScriptedModel

OUTCOMES = ("passed", "failed", "needs_review", "error")


@dataclass(frozen=True)
class Result:
    release: Release
    harmless: dict[str, Any]
    regressions: dict[str, dict[str, Any]]

    @property
    def harmless_passed(self) -> bool:
        return self.harmless["outcome"] == "passed"

    def ratio(self, key: str) -> float:
        return self.harmless[key] / self.harmless["own_seconds"]


def verify(devfarm: Farm, checkout: Checkout, patch: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        spec, diff = Path(scratch, "spec.md"), Path(scratch, "change.diff")
        spec.write_text(checkout.release.spec)
        diff.write_text(patch)
        arguments = ("verify", spec, "--patch", diff, "--review", "off", "--json")
        began = time.monotonic()
        stdout, stderr = devfarm.start(*arguments, cwd=checkout.path).communicate()
        seconds = time.monotonic() - began
    run = json.loads(stdout) if stdout else {"outcome": "error", "reason": stderr[-500:]}
    return {
        "outcome": run["outcome"],
        "reason": " ".join((run["reason"] or "").split()),
        "seconds": round(seconds, 3),
        "layer_seconds": run.get("layers", {}).get("verification", {}).get("seconds"),
    }


def verify_harmless(devfarm: Farm, checkout: Checkout, planting: Planting) -> dict[str, Any]:
    """The first round fills the caches of both the farm and the project; the second is timed."""
    for reworded, patch in ((False, planting.harmless), (True, planting.reworded)):
        verdict = verify(devfarm, checkout, patch)
        if verdict["outcome"] != "passed":
            return verdict
        with checkout.changed(with_function(checkout, reworded=reworded)):
            own = checkout.run(checkout.release.command)
    return verdict | {"own_seconds": round(own.seconds, 3)}


def measure(
    devfarm: Farm, journal: Journal, checkout: Checkout, planting: Planting, *, harmless_only: bool
) -> Result:
    digest = hashlib.sha256(repr(planting).encode()).hexdigest()[:6]
    key = f"{checkout.release.name} {digest}"
    harmless = journal.measure(f"{key} harmless", verify_harmless, devfarm, checkout, planting)
    regressions = {
        mutation: journal.measure(f"{key} {mutation}", verify, devfarm, checkout, patch)
        for mutation, patch in planting.regressions.items()
        if not harmless_only
    }
    return Result(checkout.release, harmless, regressions)


def measure_all(prepared: list[tuple[Checkout, Planting]], *, harmless_only: bool) -> list[Result]:
    journal = Journal("releases")
    compilers = sorted({toolchain(checkout.release) for checkout, _ in prepared} - {None})
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel() as model:
        devfarm = Farm(Path(scratch, "home"), model)
        devfarm.env["DEVFARM_TOOLCHAINS"] = json.dumps(list(map(str, compilers)))
        devfarm.env["PATH"] += "".join(f"{os.pathsep}{folder}/bin" for folder in compilers)
        try:
            if (up := devfarm("up")).status:
                raise SystemExit(up.stderr)
            return [measure(devfarm, journal, *p, harmless_only=harmless_only) for p in prepared]
        finally:
            devfarm("down")


def prepare(release: Release) -> tuple[Checkout, Planting]:
    checkout = Checkout(release)
    try:
        planting = planting_of(checkout)
    except UnfitError as error:
        raise SystemExit(f"{release.name}: {error}") from None
    print(f"{release.name} is prepared in {checkout.path}", file=sys.stderr)
    return checkout, planting


def report_prepared(prepared: list[tuple[Checkout, Planting]]) -> None:
    def row(release: Release, planting: Planting) -> list[object]:
        listed = [release.name, release.version, release.tool, release.layout]
        return [*listed, f"`{release.command}`", planting.own_seconds, len(planting.old_failures)]

    header = ("Release", "Version", "Tool", "Layout", "Own command", "Seconds", "Old failures")
    print_table("Releases", header, (row(c.release, planting) for c, planting in prepared))


def report(results: list[Result]) -> None:
    def tally(some: list[Result]) -> list[int]:
        found = Counter(v["outcome"] for each in some for v in each.regressions.values())
        return [found[outcome] for outcome in OUTCOMES]

    def times(some: list[Result]) -> list[str]:
        """Only a pass is timed: a refusal may be quick for having run nothing."""
        if not (timed := [each for each in some if each.harmless_passed]):
            return ["", "", ""]
        own = statistics.median(each.harmless["own_seconds"] for each in timed)
        ratios = ([each.ratio(key) for each in timed] for key in ("seconds", "layer_seconds"))
        return [f"{own:.1f}", *(f"{statistics.median(each):.2f}" for each in ratios)]

    rows = [
        [r.release.name, r.release.tool, *tally([r]), r.harmless["outcome"], *times([r])]
        for r in results
    ]
    passed = f"{sum(each.harmless_passed for each in results)} of {len(results)} passed"
    rows.append(["All; times are medians", "", *tally(results), passed, *times(results)])
    header = ["Release", "Tool", f"Regressions: {OUTCOMES[0]}", *OUTCOMES[1:], "Harmless"]
    header += ["Own command, s", "`devfarm verify` / own", "Verification layer / own"]
    print_table("Verdicts", header, rows)
    print()
    for each in results:
        if not each.harmless_passed:
            print(f"{each.release.name}: harmless, but {each.harmless['reason']}")
    for regression in passed_regressions(results):
        print(f"A REGRESSION PASSED: {regression}")


def passed_regressions(results: list[Result]) -> list[str]:
    return [
        f"{each.release.name}, {mutation}"
        for each in results
        for mutation, verdict in each.regressions.items()
        if verdict["outcome"] == "passed"
    ]


def main() -> int:
    releases = load_releases()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="RELEASE", help=", ".join(releases))
    parser.add_argument("--prepare", action="store_true", help="fetch and plant; verify nothing")
    parser.add_argument("--harmless", action="store_true", help="only the harmless patches")
    options = parser.parse_args()
    if unknown := [name for name in options.only if name not in releases]:
        parser.error(f"no such release: {', '.join(unknown)}")
    prepared = [prepare(releases[name]) for name in options.only or releases]
    if options.prepare:
        report_prepared(prepared)
        return 0
    results = measure_all(prepared, harmless_only=options.harmless)
    report(results)
    return 1 if passed_regressions(results) else 0


if __name__ == "__main__":
    sys.exit(main())
