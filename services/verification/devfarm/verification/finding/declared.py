"""Reads the commands with which tox, `make test` and a forge's workflows run the tests."""

import configparser
import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress

from devfarm.core.paths import matcher
from devfarm.verification.finding.project import Project
from devfarm.verification.runners.command import Command
from devfarm.verification.runners.command_lines import runners_in
from devfarm.verification.runners.runner import Runner

_is_workflow = matcher(["/.github/workflows/*", "/.gitlab-ci.yml", "/.travis.yml"])
# Only doctests cannot be found without being told, and a workflow's other steps may need anything.
_STEP = re.compile(r"(?m)^[ -]*(?:run: +)?([\w -]*py[^\n$]*doctest[^\n$\\]*?)\s*$")
_RULE = re.compile(r"(?m)^([\w./ -]+):(?!=)([^\n#]*).*\n((?:\t.*\n?|#.*\n|\n)*)")
_VARIABLE = re.compile(r"(?m)^(\w+) *[:?]?= *([^$\n#]*)$")
# They only start the tools that are asked anyway.
_DELEGATES = re.compile(r"\b(tox|nox|nose\w*|trial|hatch|setup\.py|py\.?test|npm|yarn|pnpm)\b")


def declared_runners(project: Project, folder: str) -> list[Runner]:
    """Of the other commands, only those that start a file of the project's: the rest set up."""
    made = list(_make_lines(project.text(folder, "Makefile")))
    lines = [*_tox_lines(project, folder), *made, *_workflow_lines(project, folder)]
    runners = [
        runner
        for line in lines
        if not re.search(r"\$[({]|\{\w", line)
        for runner in runners_in(line.strip(), folder, project.scripts)
        if not isinstance(runner, Command) or _starts_own_file(project, runner)
    ]
    is_understood = any(not isinstance(each, Command) for each in runners)
    if made and not is_understood and not _DELEGATES.search("\n".join(made)):
        # It may have to build what it runs, which only make can do.
        return [Command(folder, "make test")]
    return list(dict.fromkeys(runners))


def _starts_own_file(project: Project, command: Command) -> bool:
    own = command.started & project.paths.keys()
    return any(posixpath.basename(path) not in ("setup.py", "Makefile") for path in own)


def _make_lines(makefile: str) -> Iterator[str]:
    makefile = makefile.replace("\\\n", " ")
    values = {"PYTHON": "python", "GO": "go", "CARGO": "cargo"} | dict(_VARIABLE.findall(makefile))
    rules = {name: rule for names, *rule in _RULE.findall(makefile) for name in names.split()}
    waiting = ["test"]
    while waiting:
        needs, recipe = rules.pop(waiting.pop(0), ("", ""))
        waiting += [*needs.split(), *re.findall(r"(?:make|MAKE\)) (\w[\w-]*)", recipe)]
        recipe = re.sub(r"\$[({](\w+)[)}]", lambda name: values.get(name[1], name[0]), recipe)
        yield from (line.strip().lstrip("@-") for line in recipe.splitlines() if line[:1] == "\t")


def _tox_lines(project: Project, folder: str) -> Iterator[str]:
    section = _tox_section(project, folder)
    start = section.get("changedir") or section.get("change_dir") or ""
    start = re.sub(r"\{(toxinidir|tox_root)\}/?", "", start)
    if not any(path.startswith(posixpath.join(folder, start, "")) for path in project.paths):
        start = ""
    root = posixpath.relpath(".", start or ".")
    has_src = any(path.startswith(posixpath.join(folder, "src/")) for path in project.paths)

    def resolved(text: str) -> str:
        text = re.sub(r"\{posargs:?([^{}]*)\}|\[\]", r"\1", text.replace("\\\n", " "))
        text = re.sub(r"\{(toxinidir|tox_root)\}", root, text)
        text = re.sub(r"\{env_?site_?packages_?dir\}", f"{root}/src" if has_src else root, text)
        text = re.sub(r"\{env_?python\}", "python", re.sub(r"\{env_?bin_?dir\}/", "", text))
        return re.sub(r"(?<!\S)--[\w-]+[= ]\S*\{\S*", "", text)

    given = resolved(section.get("setenv", "") + section.get("set_env", ""))
    variables = re.findall(r"(?m)^(\w+) *= *([^{\n]*)$", given)
    prefix = f"cd {shlex.quote(start)} && " if start else ""
    prefix += "".join(f"{name}={shlex.quote(value)} " for name, value in variables)
    lines = resolved(section.get("commands", "")).splitlines()
    yield from (prefix + line.lstrip("- ") for line in lines if line.strip())


def _tox_section(project: Project, folder: str) -> Mapping[str, str]:
    ini = project.text(folder, "tox.ini")
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        tox = tomllib.loads(project.text(folder, "pyproject.toml"))["tool"]["tox"]
        ini = ini or tox.get("legacy_tox_ini", "")
        if not ini:
            base = tox["env_run_base"]
            commands = ([w for w in words if isinstance(w, str)] for words in base["commands"])
            variables = (f"{name} = {value}" for name, value in base.get("set_env", {}).items())
            return {
                "commands": "\n".join(map(shlex.join, commands)),
                "setenv": "\n".join(variables),
            }
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error):
        parser.read_string(ini)
    return parser["testenv"] if parser.has_section("testenv") else {}


def _workflow_lines(project: Project, folder: str) -> Iterator[str]:
    for path in [] if folder else filter(_is_workflow, project.paths):
        if not re.search(r"working-directory|\bcd ", text := project.text("", path)):
            yield from _STEP.findall(text)
