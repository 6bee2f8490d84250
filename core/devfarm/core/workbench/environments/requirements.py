"""What pip is told, to install the packages that running and testing a tree's Python need."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from devfarm.core.workbench.environments.installer import Install
from devfarm.core.workbench.environments.manifests import Manifests
from devfarm.core.workbench.environments.python_locks import (
    LOCK_FILES,
    locked_versions,
    poetry_requirement,
)
from devfarm.core.workbench.environments.python_projects import PythonProject, PythonProjects
from devfarm.core.workbench.environments.tables import strings, table

_FOR_TESTING = ("test", "tests", "testing", "dev", "develop", "development", "lint")
_REQUIREMENTS_FILES = ["requirements.txt", "requirements/base.txt"] + [
    f"{name}.txt"
    for use in _FOR_TESTING
    for name in (
        *(f"requirements{joint}{use}" for joint in "-_./"),
        *(f"{use}{joint}requirements" for joint in "-_"),
    )
]


def python_installs(manifests: Manifests, projects: PythonProjects) -> list[Install]:
    """One for each lock file, and for each project that has none. The root's is the last word."""
    groups: dict[tuple[str, str], dict[str, list[str]]] = {}
    for project in projects.installed:
        lock = next(filter(manifests.has, _locks_above(project.folder)), "")
        folder = posixpath.dirname(lock) if lock else project.folder
        arguments = _pip_arguments(manifests, projects, project, folder, bool(lock))
        if arguments:
            groups.setdefault((folder, lock), {}).update(arguments)
    installs = []
    for (folder, lock), arguments in reversed(groups.items()):
        command = shlex.join(
            ["pip", "install", *(w for words in arguments.values() for w in words)]
        )
        if lock:
            pins = shlex.quote("\n".join(locked_versions(manifests.text(lock))))
            command = f'printf %s {pins} > "$TMPDIR/pins"; {command} --constraint "$TMPDIR/pins"'
        installs.append(Install((*arguments, *filter(None, [lock])), folder, command))
    return installs


def _locks_above(folder: str) -> Iterator[str]:
    yield from (posixpath.join(folder, name) for name in LOCK_FILES)
    if folder:
        yield from _locks_above(posixpath.dirname(folder))


def _pip_arguments(
    manifests: Manifests,
    projects: PythonProjects,
    project: PythonProject,
    start: str,
    is_locked: bool,
) -> dict[str, list[str]]:
    """For each of the project's manifests that names packages, what installs them from `start`."""
    here = posixpath.join(".", project.folder.removeprefix(start).lstrip("/")).rstrip("/")
    poetry = project.tool("poetry", "dependencies")
    named = [*_declared(projects, project), *_of_poetry(projects, project, is_locked)]
    arguments = {"pyproject.toml": named}
    is_dynamic = "dependencies" in strings(table(project.pyproject, "project").get("dynamic"))
    is_computed = {
        "pyproject.toml": not is_locked if poetry.keys() - {"python"} else is_dynamic,
        "setup.cfg": re.search("install_requires|extras_require", project.texts["setup.cfg"]),
        "setup.py": re.search("install_requires|extras_require", project.texts["setup.py"]),
    }
    if name := next(filter(is_computed.get, is_computed), None):
        # Only building the project tells what it needs. It is left out afterwards.
        arguments.setdefault(name, []).append(f"{here}[{','.join(_FOR_TESTING)}]")
    for name in _REQUIREMENTS_FILES:
        if re.search(r"(?m)^\s*[^#\s]", manifests.text(project.path(name))):
            arguments[name] = ["--requirement", f"{here}/{name}"]
    return {project.path(name): words for name, words in arguments.items() if words}


def _declared(projects: PythonProjects, project: PythonProject) -> Iterator[str]:
    facts = table(project.pyproject, "project")
    extras = _by_plain_name(table(facts, "optional-dependencies"))
    groups = _by_plain_name(table(project.pyproject, "dependency-groups"))
    waiting = [facts.get("dependencies"), project.tool("uv").get("dev-dependencies")]
    waiting += (each.pop(use, None) for each in (extras, groups) for use in _FOR_TESTING)
    by_default = project.tool("uv").get("default-groups")
    for name in list(groups) if by_default == "all" else strings(by_default):
        waiting.append(groups.pop(canonicalize_name(name), None))
    while waiting:
        for item in listed if isinstance(listed := waiting.pop(0), list) else []:
            if isinstance(item, dict):
                waiting.append(groups.pop(canonicalize_name(str(item.get("include-group"))), None))
                continue
            with suppress(ValueError):
                wanted = Requirement(str(item))
                if (name := canonicalize_name(wanted.name)) in projects.versions:
                    own_extras = sorted(wanted.extras) if name == project.name else []
                    waiting += (extras.pop(canonicalize_name(each), None) for each in own_extras)
                    continue
            # One that is malformed too, so that pip says what is wrong with it.
            yield str(item).lstrip("-")


def _of_poetry(projects: PythonProjects, project: PythonProject, is_locked: bool) -> Iterator[str]:
    """What `poetry install` takes, by name. Only the lock file gives the versions."""
    lists = [project.tool("poetry", "dependencies")] if is_locked else []
    lists.append(project.tool("poetry", "dev-dependencies"))
    for name, group in project.tool("poetry", "group").items():
        if name in _FOR_TESTING or not table(group).get("optional"):
            lists.append(table(group, "dependencies"))
    extras = project.tool("poetry", "extras")
    chosen = {canonicalize_name(n) for use in _FOR_TESTING for n in strings(extras.get(use))}
    for listed in lists:
        for name, wanted in _by_plain_name(listed).items():
            is_wanted = name in chosen or not table(wanted).get("optional")
            if is_wanted and name != "python" and name not in projects.versions:
                yield poetry_requirement(name, table(wanted))


def _by_plain_name(named: Mapping[str, Any]) -> dict[str, Any]:
    return {canonicalize_name(name): value for name, value in named.items()}
