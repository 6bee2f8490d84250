"""Correct features from one real model: a bare call, Aider and devfarm, on HumanEval.

Aider runs the model's code outside any sandbox, as it always does.
"""

import argparse
import os
import random
import re
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from benchmarks.aider import Aider
from benchmarks.journal import FOLDER, Journal, print_table
from benchmarks.meter import Meter
from benchmarks.problems import TARGET, Problem, literal_problems
from devfarm.core.settings import Settings, checked_model_name, load_settings
from devfarm.gateway.farm.ollama_server import ollama_host
from tests.farm import DIRECT, Farm, Repo

MOST_CALLS = 4
BARE_REPLY_TOKENS = 1024
RESAMPLES = 2000
RIVALS_DEPEND_ON = ("benchmarks/aider.py", "benchmarks/meter.py", "benchmarks/problems.py")

Row = dict[str, Any]
# The code, and whether its author says that it is right.
Claim = tuple[str, bool]
Contestant = Callable[[Problem, Repo], Claim]


def bare_call(model: str, url: str, key: str, problem: Problem, _: Repo) -> Claim:
    """It claims whatever it writes, and may leave out what the problem's own code defines."""
    provider, _, name = model.partition(":")
    messages = [{"role": "user", "content": problem.public_text}]
    body = {"model": name, "messages": messages, "stream": False}
    if provider == "ollama":
        options = {"temperature": 0, "num_predict": BARE_REPLY_TOKENS, "num_ctx": 8192}
        got = httpx.post(f"{url}/api/chat", json=body | {"options": options}, timeout=None)
        text = got.raise_for_status().json()["message"]["content"]
    else:
        body |= {"temperature": 0, "max_tokens": BARE_REPLY_TOKENS}
        headers = {"Authorization": f"Bearer {key}"}
        got = httpx.post(f"{url}/chat/completions", json=body, headers=headers, timeout=None)
        text = got.raise_for_status().json()["choices"][0]["message"]["content"] or ""
    block = re.search(r"(?ms)^```\w*\n(.*?)(^```|\Z)", text)
    return f"{problem.prompt}\n{block[1] if block else text}", True


def with_aider(aider: Aider, seconds: float, problem: Problem, repo: Repo) -> Claim:
    repo.commit({"test_solution.py": problem.visible_tests, TARGET: ""})
    process = subprocess.Popen(
        [*aider.command(problem.public_text, TARGET), "--read", "test_solution.py"],
        cwd=repo.path,
        env=aider.env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        with suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    return (repo.path / TARGET).read_text(), aider.tests_pass(repo.path)


def with_devfarm(devfarm: Farm, problem: Problem, repo: Repo) -> Claim:
    repo.commit({"spec.md": problem.spec})
    run = devfarm("run", "spec.md", *DIRECT, "--json", cwd=repo.path).json
    if run["outcome"] == "error" and "no more calls" not in run["reason"]:
        raise SystemExit(run["reason"])
    code = repo.git("show", f"{run['branch']}:{TARGET}") if run["branch"] else ""
    return code, run["outcome"] == "passed"


def trial(contestant: Contestant, meter: Meter, problem: Problem) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        code, claimed = contestant(problem, Repo(Path(folder)))
        seconds = round(time.monotonic() - began, 1)
    if not (reading := meter.take_reading()).calls:
        raise SystemExit(f"the model was never called for problem {problem.number}")
    right = problem.is_solved_by(code)
    return {"claimed": claimed, "right": right, **asdict(reading), "seconds": seconds, "code": code}


def wilson_interval(count: int, total: int, z: float = 1.96) -> tuple[float, float]:
    centre, width = count + z * z / 2, z * (count * (total - count) / total + z * z / 4) ** 0.5
    return (centre - width) / (total + z * z), (centre + width) / (total + z * z)


def share(count: int, total: int) -> str:
    if not total:
        return "none claimed"
    low, high = wilson_interval(count, total)
    return f"{count} of {total} ({abs(low):.0%} to {high:.0%})"


def count_solved(rows: Sequence[Row]) -> int:
    return sum(row["claimed"] and row["right"] for row in rows)


def per_solved(rows: Sequence[Row], field: str) -> str:
    """What all the problems took, over those solved, with a bootstrap interval."""

    def ratio(sample: Sequence[Row]) -> float:
        solved = count_solved(sample)
        return sum(row[field] for row in sample) / solved if solved else float("inf")

    if not count_solved(rows):
        return f"{sum(row[field] for row in rows):,.0f} in all"
    draw = random.Random(0)
    ratios = sorted(ratio(draw.choices(rows, k=len(rows))) for _ in range(RESAMPLES))
    return f"{ratio(rows):,.0f} ({ratios[RESAMPLES // 40]:,.0f} to {ratios[-RESAMPLES // 40]:,.0f})"


def report(title: str, results: dict[str, list[Row]]) -> None:
    header = ["", "Solved", "False passes", "Calls each"]
    header += ["Output tokens per solved", "Input tokens per solved", "Seconds per solved"]
    table = []
    for name, rows in results.items():
        claims, solved = sum(row["claimed"] for row in rows), count_solved(rows)
        costs = [per_solved(rows, each) for each in ("output_tokens", "input_tokens", "seconds")]
        calls = f"{statistics.mean(row['calls'] for row in rows):.1f}"
        table.append(
            [name, share(solved, len(rows)), share(claims - solved, claims), calls, *costs]
        )
    print_table(f"{title}, with 95% intervals", header, table)


@contextmanager
def provider_of(model: str, settings: Settings) -> Iterator[tuple[str, str, str]]:
    """Its address, the variable that moves it, and its key."""
    if (name := model.partition(":")[0]) == "ollama":
        with ollama_host(settings, install=False) as host:
            if not host:
                raise SystemExit("there is no Ollama; get one and a model: devfarm models pull")
            yield host if "://" in host else f"http://{host}", "OLLAMA_HOST", "unused"
        return
    url = getattr(settings, f"{name}_base_url") or "https://api.openai.com/v1"
    key = getattr(settings, f"{name}_api_key")
    variable = "OPENAI_BASE_URL" if name == "openai" else f"DEVFARM_{name.upper()}_BASE_URL"
    yield url, variable, key or "unused"


def main() -> None:
    settings = load_settings()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=checked_model_name, default=settings.model_for("execution"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tuning", action="store_true", help="the problems of odd number")
    parser.add_argument("--first", type=int, metavar="N", help="only the first N problems")
    parser.add_argument("--only", choices=["bare", "aider", "devfarm"], action="append")
    parser.add_argument("--aider-seconds", type=float, default=300, help="for each problem")
    options = parser.parse_args()

    model, names = options.model, options.only or ["bare", "aider", "devfarm"]
    ours = Journal(f"features-{model}-seed-{options.seed}")
    # They take the longest, and a change to the product does nothing to them.
    rivals = Journal(f"rivals-{model}-seed-{options.seed}", RIVALS_DEPEND_ON)
    problems = [
        problem
        for problem in literal_problems(FOLDER)
        if (problem.number % 2 if options.tuning else problem.number % 4 == 0)
    ][: options.first]
    with ExitStack() as stack:
        url, variable, key = stack.enter_context(provider_of(model, settings))
        meter = stack.enter_context(Meter(url, MOST_CALLS, options.seed))
        devfarm = Farm(Path(stack.enter_context(tempfile.TemporaryDirectory())), meter)
        devfarm.use_real_model(model)
        devfarm.env |= {variable: meter.url, f"{model.partition(':')[0].upper()}_API_KEY": key}
        contestants = {
            "bare": partial(bare_call, model, meter.url, key),
            "devfarm": partial(with_devfarm, devfarm),
        }
        if "aider" in names:
            aider = Aider(FOLDER, model, meter.url, key)
            contestants["aider"] = partial(with_aider, aider, options.aider_seconds)

        def rows_of(name: str, chosen: Sequence[Problem]) -> list[Row]:
            label = f"aider for {options.aider_seconds:g} s" if name == "aider" else name
            journal = ours if name == "devfarm" else rivals
            return [
                journal.measure(f"{label} {each.number}", trial, contestants[name], meter, each)
                for each in chosen
            ]

        if quick := [name for name in names if name != "aider"]:
            report(model, {name: rows_of(name, problems) for name in quick})
        if "aider" in names:
            results = {name: rows_of(name, problems[::3]) for name in names}
            report("Every third problem", results)
            stopped = sum(row["seconds"] >= options.aider_seconds for row in results["aider"])
            print(f"\nAider met its cap of {options.aider_seconds:g} s on {stopped} of them.")


if __name__ == "__main__":
    main()
