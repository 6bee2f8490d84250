"""Reads a project's test command into runners: each part is a known tool, or else a command."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatch
from itertools import dropwhile

from devfarm.verification.runners.cargo import CargoTest
from devfarm.verification.runners.command import Command
from devfarm.verification.runners.go import GoTest
from devfarm.verification.runners.node_test import NodeTest
from devfarm.verification.runners.node_tools import Jest, Mocha, NodeTool, Vitest
from devfarm.verification.runners.pytest import Pytest
from devfarm.verification.runners.runner import Runner
from devfarm.verification.runners.unittest import Django, Unittest

# The scripts of the package.json in a folder.
Scripts = Callable[[str], Mapping[str, str]]

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_PART = re.compile(rf"((?:{_QUOTED}|(?!&&).)*)(?:&&|$)")
# With these, the parts cannot be run one by one.
_JOINED = re.compile(r"[;\n]|\|\||(^|&&)\s*(export|source|\.|set)\s")
_ASSIGNMENT = re.compile(r"\w+=.*")
_PYTHON_LAUNCHER = re.compile(
    r"((uv|poetry|pdm|pipenv|hatch) run (--\S+ )*)?"
    r"((\S*/)?python[\d.]* ((-[WX] ?\S+|-[bBuIE]+) )*)?((-m )?coverage run ((--\S+|-[ap]) )*)?"
)
_NODE_LAUNCHERS = ("node", "nyc", "c8", "istanbul", "cross-env", "env", "dotenv", "tsx")
_NODE_TOOLS: dict[str, type[NodeTool]] = {
    **dict.fromkeys(["jest", "react-scripts", "craco"], Jest),
    **dict.fromkeys(["mocha", "_mocha", "ts-mocha"], Mocha),
    "vitest": Vitest,
}
_NODE_OPTIONS_WITH_VALUES = re.compile(
    r"-[rC]|--(import|require|(experimental-)?loader|env-file|conditions"
    r"|test-(reporter.*|concurrency|timeout|.*-pattern))"
)
# Each subproject is found by itself.
_FANS_OUT = re.compile(
    r"\s(--workspaces?|-ws?)\b|^pnpm.* (-r|--recursive|--filter)\b"
    r"|^(turbo|lerna|nx|yarn workspaces?) "
)
# Audits, reports of coverage and linters. A fault of style is no regression.
_LINTS = re.compile(
    r"(npx )?(npm audit|aud|codecov|coveralls|(nyc|c8) (report|check-coverage))(?!\S)|"
    r"((npm|yarn|pnpm)( run)?( -s| --silent)? (lint|format)(:\S+)?(?!\S)|(npx )?"
    r"(\w*lint|xo|(semi|ts-)?standard|prettier|jshint|jscs|biome|gts (lint|check))(?!\S))"
)
_DEEPEST_SCRIPT = 8


def runners_in(command: str, folder: str, scripts: Scripts) -> list[Runner]:
    runners = list(_runners(command, folder, scripts, 0))
    if not runners or any(not isinstance(each, Command) or each.is_npms for each in runners):
        return runners
    return [Command(folder, command)]


def _runners(command: str, folder: str, scripts: Scripts, depth: int) -> Iterator[Runner]:
    if depth and not re.search(r"""\b(do|then|esac)\b|['"({]""", command):
        # After a `;`, the script's status would hide a tool's.
        command = command.replace(";", "&&")
    if _JOINED.search(re.sub(_QUOTED, "", command)) or depth > _DEEPEST_SCRIPT:
        yield Command(folder, command, is_npms=depth > 0)
        return
    for part in filter(None, map(str.strip, _PART.findall(command))):
        try:
            words = shlex.split(part)
        except ValueError:  # it is for the shell to say so
            words = []
        if words[:1] == ["cd"] and len(words) == 2:
            folder = posixpath.normpath(posixpath.join(folder, words[1])).removesuffix(".")
        elif (depth and (_FANS_OUT.search(part) or _LINTS.match(part))) or (
            words[:1] == ["echo"] and depth and not re.search("[|>]", re.sub(_QUOTED, "", part))
        ):
            continue
        elif called := _scripts_called(words, scripts(folder)):
            for script in called:
                yield from _runners(script, folder, scripts, depth + 1)
        else:
            yield _tool(part, words, folder) or Command(folder, part, is_npms=depth > 0)


def _scripts_called(words: Sequence[str], scripts: Mapping[str, str]) -> list[str]:
    names, more = [], ""
    match [word for word in words if word not in ("-s", "--silent", "--")]:
        case ["run-s" | "run-p" | "npm-run-all", *patterns]:
            names = [name for each in patterns for name in scripts if fnmatch(name, each)]
        case [tool, "run" | "run-script", name, *rest] | [tool, name, *rest] if (
            tool in ("npm", "yarn", "pnpm") and name in scripts
        ):
            names, more = [name], shlex.join(rest)
    return [
        script
        for name in names
        for script in filter(
            None, [scripts.get(f"pre{name}"), f"{scripts[name]} {more}", scripts.get(f"post{name}")]
        )
    ]


def _tool(part: str, words: Sequence[str], folder: str) -> Runner | None:
    unquoted = re.sub(_QUOTED, "", part)
    if not words or re.search(r"[|<>&]", unquoted):
        return None
    if tool := _node_tool(part, folder):
        return tool
    if re.search(r"[$`*?]", unquoted):
        return None
    program = list(dropwhile(_ASSIGNMENT.fullmatch, words))
    variables = [each.partition("=") for each in words[: len(words) - len(program)]]
    prefix = " ".join(f"{name}={shlex.quote(value)}" for name, _, value in variables)
    match program:
        case ["go", "test", *rest]:
            return _go(rest, folder) if not prefix else None
        case ["cargo", "test", *rest]:
            line = re.sub(r"(--features|-F) ", "--features=", shlex.join(rest))
            features = [word for word in shlex.split(line) if re.match(r"--[\w-]*features", word)]
            return CargoTest(folder, tuple(features)) if not prefix else None
    return _python_tool(program, folder, prefix)


def _go(words: Sequence[str], folder: str) -> Runner:
    """Options that only choose tests, or watch them, are left out."""
    line = re.sub(r"-tags ", "-tags=", shlex.join(words))
    options = [word for word in shlex.split(line) if word.startswith("-tags=") or word == "-short"]
    packages = [word for word in words if word == "." or word.startswith("./")]
    return GoTest(folder, tuple(options), tuple(packages or ["."]))


def _python_tool(words: Sequence[str], folder: str, prefix: str) -> Runner | None:
    launcher = _PYTHON_LAUNCHER.match(shlex.join(words) + " ")
    match words[len(shlex.split(launcher[0])) if launcher else 0 :]:
        case ["-m", "pytest", *rest] | ["pytest" | "py.test", *rest]:
            return Pytest(folder, tuple(rest), prefix)
        case ["-m", "doctest", *files] if not any(f.startswith("-") for f in {*files} - {"-v"}):
            options = ("--doctest-modules", "--doctest-glob=*", "-o", "doctest_optionflags=")
            return Pytest(folder, (*options, *files), prefix)
        case ["-m", "unittest", *rest]:
            return Unittest(folder, ("-m", "unittest", *rest), prefix=prefix)
        case ["-m", "django", "test", *rest] | ["django-admin", "test", *rest]:
            return django(folder, ("-m", "django"), rest, prefix)
        case [script, "test", *rest] if script.endswith("manage.py"):
            return django(folder, (script,), rest, prefix)
    return None


def django(folder: str, start: Sequence[str], rest: Sequence[str] = (), prefix: str = "") -> Runner:
    # Every test must report from this process.
    arguments = (*start, "test", *rest, "--noinput", "--parallel=1")
    return Django(folder, arguments, prefix=prefix)


def _node_tool(part: str, folder: str) -> Runner | None:
    command = re.sub(r"(?<!\S)(npx|pnpm( exec)?|yarn( run)?) +(?!-)", "", part, count=1)
    words = shlex.split(command)
    program = list(dropwhile(_ASSIGNMENT.fullmatch, words))
    names = [re.sub(r"\.[cm]?js$", "", posixpath.basename(word)) for word in program]
    if not names:
        return None
    if "--test" in words and names[0] in _NODE_LAUNCHERS and {"node", "tsx"} & {*names}:
        return _node_test(words, folder)
    is_wrapped = names[0] in _NODE_LAUNCHERS
    for word, name in zip(program if is_wrapped else program[:1], names, strict=False):
        is_ours = "/" not in word or "node_modules" in word
        if name in _NODE_TOOLS and is_ours and word != f"{name}.js":
            builds = name in ("react-scripts", "craco") and "test" not in program
            return None if builds else _NODE_TOOLS[name](folder, command)
    return None


def _node_test(words: Sequence[str], folder: str) -> Runner:
    start = next(n for n, word in enumerate(words) if word in ("node", "tsx"))
    variables = [word for word in words[:start] if _ASSIGNMENT.fullmatch(word)]
    options, globs = ["--import=tsx"] * (words[start] == "tsx"), []
    rest = iter(words[start + 1 :])
    for word in rest:
        if _NODE_OPTIONS_WITH_VALUES.fullmatch(word):
            word = f"{word}\0{next(rest, '')}"
        if not word.startswith("-"):
            globs.append(word)
        elif not word.startswith(("--test", "--experimental-test-coverage", "--watch")):
            options += word.split("\0")
    command = shlex.join([*["env"] * bool(variables), *variables, "node", *options])
    return NodeTest(folder, command, tuple(globs))
