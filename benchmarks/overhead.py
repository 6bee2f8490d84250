"""Everything but the model: whole commands, in turn with Aider, on an instant model."""

import argparse
import shutil
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.aider import Aider
from benchmarks.journal import FOLDER, Journal, print_table
from benchmarks.workload import mib_of, new_farm, peak_mib_of, project, run_command, seconds_of
from devfarm.core.settings import SEALED_HEADINGS
from devfarm.core.spec import read_spec
from tests.calculator import SPEC
from tests.farm import DEVFARM, DIRECT, Repo

TESTS = """\
import pytest

from calculator import add, divide, multiply, subtract


def test_calculator():
    assert (add(2, 3), subtract(2, 3), multiply(4, 2.5), divide(7, 2)) == (5, -1, 10, 3.5)
    with pytest.raises(ValueError):
        divide(1, 0)
"""

Cost = Callable[..., float]


def with_aider(repo: Repo, cost: Cost) -> float:
    repo.write({"test_calculator.py": TESTS})
    with new_farm() as farm:
        aider = Aider(FOLDER, "ollama:coder", farm.model.url)
        command = aider.command(read_spec(SPEC, SEALED_HEADINGS).public_text, "calculator.py")
        taken = cost(command, repo.path, aider.env)
        if not aider.tests_pass(repo.path) or len(farm.model.requests()) != 1:
            raise SystemExit("Aider did not build the calculator in one call")
    repo.git("reset", "--quiet", "--hard")
    repo.git("clean", "--quiet", "-dfx")
    return taken


def one_round(repo: Repo) -> dict[str, float]:
    """Each first run has an empty home; Aider has no map of the repository yet."""
    seconds = {"Aider": with_aider(repo, seconds_of)}
    with new_farm() as farm:
        seconds["first run"] = seconds_of(run_command(*DIRECT), repo.path, farm.env)
        seconds["second run"] = seconds_of(run_command(*DIRECT), repo.path, farm.env)
    with new_farm() as farm:
        farm("up")
        seconds["first run after `up`"] = seconds_of(run_command(*DIRECT), repo.path, farm.env)
        seconds["second run after `up`"] = seconds_of(run_command(*DIRECT), repo.path, farm.env)
    with new_farm() as farm:
        seconds["first run, planned and reviewed"] = seconds_of(run_command(), repo.path, farm.env)
    return seconds


def memory(repo: Repo) -> dict[str, float]:
    with new_farm() as farm:
        ours = peak_mib_of(run_command(*DIRECT), repo.path, farm.env)
    return {"Aider": with_aider(repo, peak_mib_of), "first run": ours}


def cache_growth(repo: Repo) -> list[int]:
    """In each of two runs: the trees that any process was sent, and the files that were parsed."""
    with new_farm() as farm, tempfile.TemporaryDirectory() as folder:
        # A process takes in each tree that it is sent with `git index-pack`.
        log, git = Path(folder, "log"), Path(folder, "git")
        git.write_text(f'#!/bin/sh\necho "$@" >> {log}\nexec {shutil.which("git")} "$@"\n')
        git.chmod(0o755)
        env, seen, growth = farm.env | {"PATH": f"{folder}:{farm.env['PATH']}"}, set(), []
        for _ in range(2):
            log.write_text("")
            seconds_of(run_command(), repo.path, env)
            outlines = {(p, p.stat().st_ino) for p in farm.home.glob("cache/planning-symbols/*")}
            growth += [log.read_text().count("index-pack"), len(outlines - seen)]
            seen |= outlines
    if not all(growth[:2]):
        raise SystemExit("the first run's trees and parsing were not seen")
    return growth


def at_rest(repo: Repo) -> dict[str, float]:
    with new_farm() as farm:
        helps = [seconds_of([DEVFARM, "--help"], repo.path, farm.env) for _ in range(21)]
        farm("up")
        seconds_of(run_command(), repo.path, farm.env)
        return {"help": statistics.median(helps), "farm": mib_of(farm.processes())}


def compare(journal: Journal, repo: Repo, title: str, count: int) -> None:
    # First, so that both have compiled their bytecode before anything is timed.
    mib = journal.measure(f"{title}: memory", memory, repo)
    rounds = [journal.measure(f"{title}: round {n}", one_round, repo) for n in range(count)]
    theirs, rows = statistics.median(each["Aider"] for each in rounds), []
    for name in rounds[0]:
        times = [each[name] for each in rounds]
        spread = f"{statistics.median(times):.2f} ({min(times):.2f} to {max(times):.2f})"
        peak = f"{mib[name]:.0f}" if name in mib else ""
        rows.append([name, spread, f"{statistics.median(times) / theirs:.2f}", peak])
    header = ["", f"Seconds, median of {count}", "Of Aider's time", "Peak MiB"]
    print_table(title, header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds, journal = parser.parse_args().rounds, Journal("overhead")
    with tempfile.TemporaryDirectory() as folder:
        small, large = project(Path(folder, "small"), 0), project(Path(folder, "large"), 2000)
        compare(journal, small, "The calculator alone", rounds)
        compare(journal, large, "The calculator among 2,000 files", rounds)
        growth = journal.measure("caches", cache_growth, large)
        rows = [["first run", *growth[:2]], ["second run", *growth[2:]]]
        print_table("Among 2,000 files", ["", "Trees sent", "Files parsed"], rows)
        rest = journal.measure("at rest", at_rest, small)
        print(f"\n`devfarm --help`: {rest['help']:.2f} s. The idle farm: {rest['farm']:.0f} MiB.")


if __name__ == "__main__":
    main()
