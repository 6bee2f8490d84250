"""Verifies HumanEval's reference solutions, which must pass, and empty bodies, which must fail.

Each problem's own test is a spec's hidden pytest file. No model is called.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.problems import fetch_problems
from devfarm.core.settings import load_settings
from devfarm.gateway.farm.client import Client, connect
from devfarm.gateway.orders.choices import Change, Choices
from devfarm.gateway.orders.drafting import Drafter
from devfarm.gateway.repository import Repository
from devfarm.gateway.views.run_json import run_json
from devfarm.v1.run_pb2 import Order

AT_ONCE = 4
SPEC = """\
# {task_id}

Write `{entry_point}` in `solution.py`.

## Acceptance

````python
from solution import *
{test}

def test_solution():
    check({entry_point})
````
"""


def empty_repository(folder: Path) -> Repository:
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    repository = Repository(folder)
    repository.git_with_identity().run("commit", "--allow-empty", "--no-gpg-sign", "-m", "Start")
    return repository


def patch_adding(repository: Repository, solution: str) -> bytes:
    trees, base = repository.trees, repository.snapshot(repository.head())
    return trees.diff(base, trees.changed(base, {"solution.py": trees.store(solution.encode())}))


def verify(
    client: Client, repository: Repository, problem: dict[str, str], body: str
) -> dict[str, Any]:
    """What `devfarm verify --review off --json` does, without a new process each time."""
    with tempfile.NamedTemporaryFile() as patch:
        patch.write(patch_adding(repository, problem["prompt"] + body))
        patch.flush()
        order = Drafter(load_settings(), repository, Choices(review="off")).to_verify(
            repository.root / "spec.md",
            Order(spec_text=SPEC.format(**problem)),
            Change(Path(patch.name)),
        )
    run_id = client.create_run(order, repository.trees)
    for _ in client.events(run_id):
        pass
    return run_json(client.get_run(run_id))


def measure(folder: Path, count: int | None) -> bool:
    problems = fetch_problems(folder)[:count]
    os.environ["DEVFARM_HOME"] = str(folder / "home")
    repository = empty_repository(folder / "repository")

    def judged(problem: dict[str, str]) -> list[tuple[str, str, str]]:
        rows = []
        for kind, body in (("reference", problem["canonical_solution"]), ("empty", "    pass\n")):
            run = verify(client, repository, problem, body)
            rows.append((kind, run["outcome"], ", ".join(each["grade"] for each in run["checks"])))
            print(problem["task_id"], *rows[-1], run["reason"], file=sys.stderr)
        return rows

    with connect(load_settings(), ["verification"]) as client, ThreadPoolExecutor(AT_ONCE) as pool:
        tally = Counter(row for rows in pool.map(judged, problems) for row in rows)
    for (kind, outcome, grade), number in sorted(tally.items()):
        print(f"{kind:9} {outcome:12} {grade:10} {number:3} of {len(problems)}")
    return {row[:2] for row in tally} == {("reference", "passed"), ("empty", "failed")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, metavar="N", help="only the first N problems")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if measure(Path(scratch), parser.parse_args().first) else 1)
