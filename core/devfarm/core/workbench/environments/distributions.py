"""Reads what is installed in a Python environment, and tells third parties from the project."""

import csv
import importlib.metadata
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from email.parser import HeaderParser
from pathlib import Path

from packaging.utils import canonicalize_name

from devfarm.core.trees.conventions import looks_like_test
from devfarm.core.workbench.environments.files import Bounds, File
from devfarm.core.workbench.environments.python_projects import PythonProjects

# Careless packaging installs these, and they may be the project's hidden tests.
_TESTS = ("tests", "test", "conftest")
_VENDORED = re.compile(r"/_?(?:vendor|vendored|extern|externals?|third_party)/(\w+)/(.*)")


@dataclass(frozen=True)
class Distribution:
    version: str
    requirements: list[str] = field(default_factory=list)
    # By their paths from site-packages. The project's own distribution has none.
    files: dict[str, File] = field(default_factory=dict)


Distributions = dict[str, Distribution]


def third_parties(site: Path, bounds: Bounds, own: PythonProjects) -> Distributions:
    """Only what an installer recorded: a file that nobody claims could be anything."""
    found: Distributions = {}
    for info in sorted([*site.glob("*.dist-info"), *site.glob("*.egg-info")]):
        name, distribution = _read(info, bounds)
        if name in own.versions:
            found[name] = Distribution(distribution.version)
        elif name and not _is_local(info, distribution, bounds, own):
            found[name] = _without_copies(distribution, own)
    return found


def own_in(site: Path, own: PythonProjects) -> set[Path]:
    """The project's files and folders among installed packages, whoever claims them."""
    names = set()
    for entry in site.glob("*"):
        if canonicalize_name(re.split(r"-|\.egg", entry.name)[0]) in own.versions:
            listed = _claimed_paths(entry, Bounds(site)) if entry.name.endswith("-info") else ()
            claimed = map(posixpath.normpath, listed)
            names |= {path if path.startswith("../") else path.split("/")[0] for path in claimed}
            names.add(entry.name)
        elif (module := _module_of(entry.name)) in _TESTS or own.has_module(module):
            names.add(entry.name)
    if any(name.endswith(".py") for name in names):
        names.add("__pycache__")
    return {site / name for name in names - {"", ".", ".."}}


def own_distributions(*names: str) -> Distributions:
    """Those of devfarm's own."""
    found = {}
    for name in names:
        site = Path(str(importlib.metadata.distribution(name).locate_file("")))
        infos = site.glob("*.dist-info")
        info = next(each for each in infos if canonicalize_name(each.name.split("-")[0]) == name)
        found[name] = _read(info, Bounds(site))[1]
    return found


def _is_local(info: Path, distribution: Distribution, bounds: Bounds, own: PythonProjects) -> bool:
    """Whether it came from a folder, leads to one, or is a copy of the tree's own modules."""
    modules = {_module_of(path) for path in distribution.files if path.endswith(".py")} - {""}
    links = (bounds.text(info.parent / p) for p in distribution.files if p.endswith(".pth"))
    return (
        '"dir_info"' in bounds.text(info / "direct_url.json")
        or any(re.search(r"(?m)^(/|\.\.)", text) for text in links)
        or bool(modules and all(map(own.has_module, modules)))
    )


def _without_copies(distribution: Distribution, own: PythonProjects) -> Distribution:
    """A fork or a bundle has the project beside other modules. One that vendors it imports it."""

    def is_own(path: str) -> bool:
        vendored = _VENDORED.search(path)
        return own.has_module(_module_of(path)) or bool(
            vendored and own.has_module(vendored[1]) and looks_like_test(vendored[2])
        )

    files = {path: file for path, file in distribution.files.items() if not is_own(path)}
    return replace(distribution, files=files)


def _read(info: Path, bounds: Bounds) -> tuple[str, Distribution]:
    facts = HeaderParser().parsestr(
        bounds.text(info / "METADATA") or bounds.text(info / "PKG-INFO")
    )
    site = str(info.parent)
    files = {
        path: file
        for path in map(posixpath.normpath, _claimed_paths(info, bounds))
        if not (path.startswith("/") or "__pycache__/" in path or path.endswith("direct_url.json"))
        and re.split(r"[./]", path, maxsplit=1)[0] not in _TESTS
        and (file := bounds.file(posixpath.normpath(f"{site}/{path}")))
    }
    distribution = Distribution(
        facts.get("Version", "0"), facts.get_all("Requires-Dist", []), files
    )
    return canonicalize_name(facts.get("Name", "")), distribution


def _claimed_paths(info: Path, bounds: Bounds) -> Iterator[str]:
    if record := bounds.text(info / "RECORD"):
        yield from (row[0] for row in csv.reader(record.splitlines()) if row)
        return
    # An older installer, or the system's, names only what is at the top.
    for top in (info.name, *filter(str.isidentifier, bounds.text(info / "top_level.txt").split())):
        yield from (path.name for path in info.parent.glob(f"{top}.*"))
        for folder, _, names in os.walk(info.parent / top):
            yield from (posixpath.relpath(f"{folder}/{name}", info.parent) for name in names)


def _module_of(path: str) -> str:
    top = path.partition("/")[0].removesuffix(".py")
    return top if top.isidentifier() else ""
