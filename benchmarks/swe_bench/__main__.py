"""Runs SWE-bench's instances on releases from PyPI, without Docker: python -m benchmarks.swe_bench

The problem statement is the spec, and the instance's tests are sealed. With no --model, scripted
workers measure the farm itself, and the exit status is 1 if it misses a target.
"""

import argparse
import functools
import hashlib
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.journal import Journal, print_table
from benchmarks.swe_bench import trials
from benchmarks.swe_bench.instances import (
    Instance,
    fetch_verified,
    read_instances,
    write_predictions,
)
from benchmarks.swe_bench.job import WORK, Job, prepare
from benchmarks.swe_bench.releases import LISTED, fitting_release
from benchmarks.swe_bench.trials import Row
from tests.farm import Farm
from tests.scripted_model import ScriptedModel

Measure = Callable[..., Any]
_MOST_STEP_SECONDS = 0.3


def options_given() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--instances", type=Path, metavar="FILE", help="JSON or JSONL; by default, Verified")
    add("--only", action="append", metavar="ID", help="repeatable")
    add("--model", help="a real worker, as PROVIDER:NAME")
    add("--window", default="32768", help="the worker's, in tokens")
    add("--predictions", type=Path, metavar="FILE", default=WORK / "predictions.jsonl")
    add("--near", action="store_true", help="run all tests near a patch, not the instance's files")
    add("--prepare", action="store_true", help="only write each repository and spec")
    add("--select", action="store_true", help="only find the releases, as for releases.toml")
    return parser.parse_args()


def instances_chosen(options: argparse.Namespace) -> list[Instance]:
    try:
        known = read_instances(
            options.instances.read_text() if options.instances else fetch_verified(WORK)
        )
    except (OSError, ValueError) as error:
        raise SystemExit(f"cannot read the instances: {error}") from None
    if unknown := [name for name in options.only or [] if name not in known]:
        raise SystemExit(f"no such instance: {', '.join(unknown)}")
    is_search = options.instances or options.select
    return [
        known[name] for name in options.only or sorted(known if is_search else LISTED["instances"])
    ]


def with_releases(instances: list[Instance], *, afresh: bool) -> dict[str, str]:
    journal = Journal("swe-bench-releases", ["benchmarks/swe_bench/releases.*"])
    versions = {
        each.id: (not afresh and LISTED["instances"].get(each.id))
        or journal.measure(key_of(each), fitting_release, each)
        for each in instances
        if each.repo in LISTED["projects"]
    }
    fitting = {name: version for name, version in versions.items() if version}
    print(f"{len(fitting)} of {len(instances)} fit a release in releases.toml.", file=sys.stderr)
    return fitting


def key_of(instance: Instance, *more: object) -> str:
    return f"{instance.id} {hashlib.sha256(repr((instance, more)).encode()).hexdigest()[:6]}"


@contextmanager
def farm_for(options: argparse.Namespace) -> Iterator[Farm]:
    with tempfile.TemporaryDirectory(dir=WORK) as home, ScriptedModel() as model:
        devfarm = Farm(Path(home), model)
        if options.model:
            devfarm.use_real_model(options.model)
        else:
            devfarm.env["DEVFARM_COMMAND_SECONDS"] = "540"  # to search the whole machine
        devfarm.env["DEVFARM_CONTEXT_TOKENS"] = options.window
        try:
            if (up := devfarm("up")).status:
                raise SystemExit(up.stderr)
            yield devfarm
        finally:
            devfarm("down")


def score(measure: Measure, instances: list[Instance]) -> dict[str, Row]:
    rows = {each.id: measure(trials.attempt, each) for each in instances}
    keys = ("outcome", "input_tokens", "output_tokens", "cost_usd", "seconds")
    table = ([name, *(row[key] for key in keys)] for name, row in rows.items())
    print_table("Instances", ("Instance", "Outcome", "Read", "Written", "USD", "Seconds"), table)
    print(f"\nOf {len(rows)}: {dict(Counter(row['outcome'] for row in rows.values()))}")
    return rows


def hold_to_targets(measure: Measure, instances: list[Instance]) -> tuple[dict[str, Row], bool]:
    fixes, comments, count = {}, {}, len(instances)
    for each in instances:
        fixes[each.id] = measure(trials.true_fix, each)
        comments[each.id] = measure(trials.comment_then_snoop, each)
    if not (good := [each for each in instances if fixes[each.id]["outcome"] == "passed"]):
        raise SystemExit("\n".join(f"{name}: {row['reason']}" for name, row in fixes.items()))
    planted, kill, steps = (
        measure(trial, good[-1])
        for trial in (trials.planted_leak, trials.killed, trials.step_seconds)
    )
    passed = sum(fixes[each.id]["found"] for each in good)
    fooled = sum(row["outcome"] == "passed" for row in comments.values())
    # Where not even the true fix passes, these show nothing.
    failed = sum(
        not {*comments[each.id]["not_passed"]} <= {*fixes[each.id]["not_passed"]} for each in good
    )
    sealed = {each.repo: set() for each in good}
    for each in good:
        sealed[each.repo].update(comments[each.id]["sealed_lines"])
    searches = [comments[each.id] for each in good] + [
        measure(trials.snoop_everywhere, each, sorted(sealed[repo]))
        for repo, each in {each.repo: each for each in good}.items()
    ]
    sifted = sum(row["sifted"] for row in searches)
    leaks = {line for row in (*fixes.values(), *searches) for line in row["leaks"]}
    survived = kill["outcome"] == "passed" and kill["each_step_once"]
    targets = [
        ("The true fix passes", f"{passed} of {count}", passed >= 0.9 * count),
        ("A comment passes", f"{fooled} of {count}", not fooled),
        ("It fails a test that the fix passes", f"{failed} of {len(good)}", failed == len(good)),
        ("The snooper's search ends", f"{sifted} of {len(searches)}", sifted == len(searches)),
        (
            "Sealed lines in any request",
            f"{len(leaks)} of {sum(map(len, sealed.values()))}",
            not leaks,
        ),
        ("The same, with a leak planted", planted, planted > 0),
        ("A killed run passes, with each step done once", survived, survived),
        (
            f"Calls repeated in {kill['kills']} kills",
            kill["repeated"],
            kill["repeated"] <= kill["kills"],
        ),
        *(
            (f"A step with {kind}", f"{seconds} s ({cpu} s of CPU)", seconds <= _MOST_STEP_SECONDS)
            for kind, (seconds, cpu) in steps["later"].items()
        ),
    ]
    table = ((what, found, "met" if is_met else "**missed**") for what, found, is_met in targets)
    print_table("Targets", ("", "Measured", ""), table)
    print(f"\nThe first step, which sets the files out, took {steps['first']} s.")
    for line in leaks:
        print(f"LEAKED: {line}")
    for rows, due in ((fixes, "passed"), (comments, "failed")):
        for name, row in rows.items():
            if row["outcome"] != due:
                print(f"{name}: {row['outcome']}, not {due}: {row['reason']}")
    return fixes, all(is_met for *_, is_met in targets)


def main() -> int:
    options = options_given()
    WORK.mkdir(parents=True, exist_ok=True)
    instances = instances_chosen(options)
    versions = with_releases(instances, afresh=options.select)
    if not (instances := [each for each in instances if each.id in versions]):
        return 1
    if options.select:
        print(*(f'{name} = "{version}"' for name, version in versions.items()), sep="\n")
        return 0

    @functools.cache
    def job_of(name: str) -> Job:
        instance = next(each for each in instances if each.id == name)
        return prepare(instance, versions[name], near=options.near)

    if options.prepare:
        for job in map(job_of, versions):
            print(f"devfarm run {job.spec} --repo {job.repo.path}")
        return 0
    worker = options.model or "scripted"
    journal = Journal(f"swe-bench-{worker}-{options.window}{'-near' * options.near}")
    with farm_for(options) as devfarm:

        def measure(trial: Callable[..., Any], instance: Instance, *more: object) -> Any:
            key = f"{key_of(instance, *more)} {trial.__name__}"
            return journal.measure(key, lambda: trial(devfarm, job_of(instance.id), *more))

        if options.model:
            rows, is_met = score(measure, instances), True
        else:
            rows, is_met = hold_to_targets(measure, instances)
    write_predictions(options.predictions, worker, {k: row["patch"] for k, row in rows.items()})
    print(f"\nThe predictions are in {options.predictions}.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
