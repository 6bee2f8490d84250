"""HumanEval (OpenAI, MIT licence) as specs, and a judge that holds all of a problem's asserts."""

import ast
import asyncio
import gzip
import json
import subprocess
import sys
import tempfile
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from devfarm.core.workbench.runtime import own_runtime
from devfarm.core.workbench.sandbox import Job, Limits, open_sandbox

PACKAGE = "human-eval==1.0.3"
TARGET = "solution.py"


@dataclass(frozen=True)
class Problem:
    number: int
    prompt: str
    name: str
    # Each is `name(literals) == literal`.
    comparisons: list[str]

    @property
    def public_text(self) -> str:
        return f"Complete this code in `{TARGET}`:\n\n```python\n{self.prompt.strip()}\n```\n"

    @property
    def spec(self) -> str:
        examples = "".join(f">>> {each}\nTrue\n" for each in self.comparisons[::2])
        block = f"```pycon\n>>> from solution import {self.name}\n{examples}```\n"
        return f"{self.public_text}\n## Acceptance\n\n{block}"

    @property
    def visible_tests(self) -> str:
        """What the spec seals, as a pytest file."""
        asserts = "".join(f"    assert {each}\n" for each in self.comparisons[::2])
        return f"from solution import {self.name}\n\n\ndef test_solution():\n{asserts}"

    def is_solved_by(self, code: str) -> bool:
        """By plain asserts, and not by the verifier that is being measured."""
        asserts = "".join(f"assert {each}\n" for each in self.comparisons)
        script = f"from solution import {self.name}\n{asserts}print('\\nall hold')"
        return asyncio.run(_output_of(script, code)).endswith(b"\nall hold\n")


def fetch_problems(folder: Path) -> list[dict[str, str]]:
    download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", str(folder)]
    if not any(folder.glob("human_eval-*.whl")):
        subprocess.run([sys.executable, "-m", "pip", *download, PACKAGE], check=True)
    with zipfile.ZipFile(next(folder.glob("human_eval-*.whl"))) as wheel:
        lines = gzip.decompress(wheel.read("human_eval/data/HumanEval.jsonl.gz")).splitlines()
    return [json.loads(line) for line in lines]


def literal_problems(folder: Path) -> list[Problem]:
    """Those with two or more asserts, all of which compare a call on literals with a literal."""
    problems = []
    for number, row in enumerate(fetch_problems(folder)):
        tests = [n.test for n in ast.walk(ast.parse(row["test"])) if isinstance(n, ast.Assert)]
        tests = [test for test in tests if not isinstance(test, ast.Constant)]
        found = [_comparison(test, row["entry_point"]) for test in tests]
        if len(found) >= 2 and all(found):
            problems.append(Problem(number, row["prompt"], row["entry_point"], found))
    return problems


def _comparison(test: ast.expr, name: str) -> str:
    match test:
        case ast.Compare(
            ast.Call(ast.Name("candidate"), arguments, []), [ast.Eq() | ast.Is()], [result]
        ):
            with suppress(ValueError):
                ast.literal_eval(ast.List([*arguments, result]))
                return name + ast.unparse(test).removeprefix("candidate")
    return ""


async def _output_of(script: str, solution: str) -> bytes:
    runtime, sandbox = own_runtime(), await open_sandbox("auto")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, TARGET).write_text(solution)
        job = Job(
            ["python", "-c", script],
            Path(folder),
            readable=runtime.readable,
            env={"PATH": runtime.path},
            limits=Limits(seconds=10),
        )
        return (await sandbox.run(job)).stdout
