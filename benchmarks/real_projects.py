"""Blanks functions in real projects and has them written again: python -m benchmarks.real_projects

A function's docstring is the spec, and the project's own tests are the hidden checks. With no
--model, a scripted worker offers a broken body and then the true one. The projects are fetched as
source distributions each time.
"""

import argparse
import ast
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks.registries import fetch_source, make_virtual_environment
from tests.calculator import plan, reply, task
from tests.farm import DIRECT, Farm, Repo
from tests.scripted_model import ScriptedModel


@dataclass(frozen=True)
class Function:
    path: str
    name: str
    tests: str
    # A text in the true body, and what breaks it in its place.
    flaw: tuple[str, str]


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    functions: list[Function]
    virtual_environment: tuple[str, ...] = ()
    test_command: str = ""


def _in(path: str, tests: str, *rows: tuple[str, str, str, str]) -> list[Function]:
    return [Function(path, name, f"{tests}::{test}", (a, b)) for name, test, a, b in rows]


PROJECTS = [
    Project(
        "boltons",
        "24.1.0",
        _in(
            "boltons/mathutils.py",
            "tests/test_mathutils.py",
            ("clamp", "test_clamp_examples", "min(max(", "max(max("),
            ("ceil", "test_ceil_basic", "bisect_left", "bisect_right"),
        )
        + _in(
            "boltons/strutils.py",
            "tests/test_strutils.py",
            ("indent", "test_indent", "if key(line)", "if True"),
            ("is_uuid", "test_is_uuid", "if version and", "if False and"),
        ),
        # Its conftest.py does not load under pytest 9.
        virtual_environment=("pytest==7.4.4",),
    ),
    Project(
        "more-itertools",
        "10.5.0",
        _in(
            "more_itertools/more.py",
            "tests/test_more.py",
            ("ilen", "IlenTests", "zip(iterable)", "iterable"),
            ("split_before", "SplitBeforeTest", " and buf:", ":"),
        )
        + _in(
            "more_itertools/recipes.py",
            "tests/test_recipes.py",
            ("quantify", "QuantifyTests", "map(pred,", "map(bool,"),
        ),
    ),
    Project(
        "sympy",
        "1.13.3",
        _in(
            "sympy/utilities/iterables.py",
            "sympy/utilities/tests/test_iterables.py",
            ("rotate_left", "test_rotate", "x[y:] + x[:y]", "x[-y:] + x[:-y]"),
            ("unflatten", "test_unflatten", " or len(iter) % n", ""),
            ("common_prefix", "test_common_prefix_suffix", "i += 1", "pass"),
        ),
        virtual_environment=("mpmath==1.3.0", "hypothesis", "pytest"),
        # Its whole suite takes hours.
        test_command="pytest sympy/utilities/tests/test_iterables.py",
    ),
]


def fetch(project: Project, folder: Path) -> Repo:
    fetch_source("pypi", project.name, project.version, folder)
    repo = Repo(folder)
    (repo.path / ".git/info/exclude").write_text(".venv\n")
    repo.commit({"devfarm.toml": f'test_command = "{project.test_command}"\n'})
    if project.virtual_environment:
        make_virtual_environment(folder, *project.virtual_environment)
    return repo


def blank(repo: Repo, function: Function, spec: Path, *, name_the_file: bool) -> str:
    """Commits the function without its body, writes its spec, and returns it as it was."""
    source = (repo.path / function.path).read_text()
    node = next(n for n in ast.parse(source).body if getattr(n, "name", "") == function.name)
    lines, body = source.splitlines(keepends=True), node.body[0].end_lineno
    blanked = [*lines[:body], "    raise NotImplementedError\n", *lines[node.end_lineno :]]
    repo.write({function.path: "".join(blanked)})
    repo.git("commit", "--quiet", "--all", "--message", f"Blank {function.name}")
    place = f" in `{function.path}`" if name_the_file else ""
    spec.write_text(
        f"Write the body of `{function.name}`{place}.\n\n{ast.get_docstring(node)}\n\n"
        f"## Acceptance\n\nmust-pass: {function.tests}\n"
    )
    return "".join(lines[node.lineno - 1 : node.end_lineno])


def try_scripted(devfarm: Farm, repo: Repo, function: Function, spec: Path) -> tuple[bool, str]:
    original = (repo.path / function.path).read_text()
    true = blank(repo, function, spec, name_the_file=False)
    assert function.flaw[0] in true
    devfarm.model.forget()
    devfarm.model.script("planner", plan(task(function.path)))
    devfarm.model.script("coder", reply(true.replace(*function.flaw), function.path))
    first = devfarm("run", spec, "--review", "off", "--attempts", 1, "--json", cwd=repo.path).json
    devfarm.model.script("coder", reply(true, function.path))
    run = devfarm("resume", first["run_id"], "--json", cwd=repo.path).json
    facts = {
        "file in the planner's context": function.path in devfarm.model.requests("planner")[0].text,
        "broken body fails": first["outcome"] == "failed" and first["not_passed"],
        "true body passes": (run["outcome"], run["attempts"]) == ("passed", 2),
        "file restored": bool(run["branch"])
        and repo.git("show", f"{run['branch']}:{function.path}") == original,
    }
    missed = [fact for fact, holds in facts.items() if not holds]
    return not missed, f"NOT {', NOT '.join(missed)}: {run['reason']}" if missed else ", ".join(
        facts
    )


def try_real(
    devfarm: Farm, repo: Repo, function: Function, spec: Path, budget: int
) -> tuple[bool, str]:
    blank(repo, function, spec, name_the_file=True)
    run = devfarm("run", spec, *DIRECT, "--token-budget", budget, "--json", cwd=repo.path).json
    tokens = f"{run['input_tokens']} tokens in, {run['output_tokens']} out"
    return run["outcome"] == "passed", f"{run['outcome']}, {tokens}: {run['reason']}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a real worker, such as ollama:qwen2.5-coder:3b-instruct")
    parser.add_argument("--window", default="8192", help="the real worker's, in tokens")
    parser.add_argument("--token-budget", type=int, default=100_000, help="for each function")
    parser.add_argument("only", nargs="*", metavar="FUNCTION")
    options = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as name, ScriptedModel() as scripted, ExitStack() as stack:
        folder, devfarm = Path(name), Farm(Path(name, "home"), scripted)
        if options.model:
            devfarm.use_real_model(options.model)
            devfarm.env["DEVFARM_CONTEXT_TOKENS"] = options.window
        devfarm("up")
        stack.callback(devfarm, "down")
        for project in PROJECTS:
            chosen = [f for f in project.functions if f.name in options.only or not options.only]
            if not chosen:
                continue
            repo = fetch(project, folder / project.name)
            start = repo.git("rev-parse", "HEAD").strip()
            print(f"{project.name}: {len(repo.git('ls-files').splitlines())} files", flush=True)
            for function in chosen:
                began, trial = time.monotonic(), (devfarm, repo, function, folder / "spec.md")
                good, said = (
                    try_real(*trial, options.token_budget)
                    if options.model
                    else try_scripted(*trial)
                )
                print(f"  {function.name} ({time.monotonic() - began:.0f} s): {said}", flush=True)
                results.append(good)
                repo.git("reset", "--quiet", "--hard", start)
    print(f"{sum(results)} of {len(results)}")
    return 0 if options.model or all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
