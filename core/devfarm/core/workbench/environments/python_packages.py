"""A Python and a set of packages, which can be written out as a virtual environment."""

import platform
import posixpath
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from devfarm.core.errors import CannotRunError
from devfarm.core.programs import ensure_program
from devfarm.core.workbench.environments.distributions import (
    Distribution,
    Distributions,
    own_distributions,
    third_parties,
)
from devfarm.core.workbench.environments.files import Bounds, place
from devfarm.core.workbench.environments.python_projects import PythonProjects
from devfarm.core.workbench.runtime import Python, own_python, write_empty_venv

# The oldest that our plugin works with.
USABLE_PYTEST = ("pytest>=7", "pluggy>=1.2")
_FETCHED_PYTHONS = (13, 12, 14, 11, 10)
_OLDEST_PYTHON = 9
_OLDEST_PYTHON_OF_OWN_PYTEST = 10


@dataclass(frozen=True)
class PythonPackages:
    python: Python
    distributions: Distributions

    def over(self, others: Distributions) -> "PythonPackages":
        return replace(self, distributions=others | self.distributions)

    def under(self, others: Distributions) -> "PythonPackages":
        return replace(self, distributions=self.distributions | others)

    def with_pytest(self) -> "PythonPackages":
        if self.python.minor < _OLDEST_PYTHON_OF_OWN_PYTEST or not self.lacking(USABLE_PYTEST):
            return self
        needs = ["iniconfig", "packaging", "pygments"]
        if self.python.minor == _OLDEST_PYTHON_OF_OWN_PYTEST:
            needs += ["exceptiongroup", "tomli", "typing-extensions"]
        return self.under(own_distributions("pytest", "pluggy")).over(own_distributions(*needs))

    def lacking(self, wanted: Iterable[str]) -> list[str]:
        return [each for each in wanted if not self._has(Requirement(each), frozenset())]

    def write(self, root: Path) -> None:
        """Needs no sandbox, since it runs nothing."""
        site = self.python.site_in(root)
        write_empty_venv(root, self.python)
        for name, distribution in self.distributions.items():
            for target, source in self._placings(distribution, root):
                if posixpath.dirname(target) == f"{root}/bin":
                    _place_script(Path(source), Path(target))
                else:
                    place(source, target)
            if not distribution.files:
                # So that pip takes the project as installed, and fetches no release of it.
                info = site / f"{re.sub(r'[^a-z0-9]', '_', name)}-0.dist-info"
                info.mkdir(exist_ok=True)
                facts = f"Metadata-Version: 2.1\nName: {name}\nVersion: {distribution.version}\n"
                (info / "METADATA").write_text(facts)

    def _placings(self, distribution: Distribution, root: Path) -> Iterator[tuple[str, str]]:
        site = self.python.site_in(root)
        for path, file in distribution.files.items():
            target = posixpath.normpath(f"{site}/{path}")
            if target.startswith(f"{root}/") and not target.startswith(f"{site}/devfarm_probe"):
                yield target, file.source
                # The sandbox cannot write compiled files, and would compile afresh for each job.
                if path.endswith(".py"):
                    compiled = self._compiled(file.source)
                    if Bounds(Path(file.source).parent).file(compiled):
                        yield self._compiled(target), compiled

    def _compiled(self, source: str) -> str:
        folder, name = posixpath.split(source.removesuffix(".py"))
        return f"{folder}/__pycache__/{name}.cpython-3{self.python.minor}.pyc"

    def _has(self, wanted: Requirement, asked: frozenset[Requirement]) -> bool:
        found = self.distributions.get(canonicalize_name(wanted.name))
        if not found or not wanted.specifier.contains(found.version, prereleases=True):
            return False
        version = f"3.{self.python.minor}"
        facts = {"python_version": version, "python_full_version": version}
        return wanted in asked or all(
            self._has(need, asked | {wanted})
            for extra in wanted.extras
            for need in map(Requirement, found.requirements)
            if need.marker and need.marker.evaluate(facts | {"extra": extra})
        )


def python_for(versions: SpecifierSet) -> Python:
    if platform.python_version() not in versions:
        # Any release of the series will do, and the newest is the one that is fetched.
        for minor in (each for each in _FETCHED_PYTHONS if f"3.{each}.99" in versions):
            program = ensure_program(f"python3.{minor}", f"python 3.{minor}.*")
            return Python(program.resolve(), minor)
    return own_python()


def read_virtual_environment(folder: Path, own: PythonProjects) -> PythonPackages:
    settings = _settings_of(folder)
    python = _python_of(folder, settings)
    packages = PythonPackages(python, third_parties(python.site_in(folder), Bounds(folder), own))
    if settings.get("include-system-site-packages", "").lower() == "true":
        for site in python.system_sites():
            packages = packages.over(third_parties(site, Bounds(python.prefix), own))
    return packages


def _settings_of(folder: Path) -> dict[str, str]:
    try:
        lines = (folder / "pyvenv.cfg").read_text(sys.getfilesystemencoding(), "replace")
    except OSError as error:
        raise CannotRunError(
            f"cannot read the virtual environment {folder} ({error.strerror}); make it again"
        ) from error
    return dict(re.findall(r"(?m)^([\w-]+) *= *(.*?)\s*$", lines))


def _python_of(folder: Path, settings: dict[str, str]) -> Python:
    """Told by the files alone: outside the sandbox, nothing in the folder is run."""
    version = re.match(r"3\.(\d+)", settings.get("version") or settings.get("version_info", ""))
    minor = int(version[1]) if version else 0
    if minor < _OLDEST_PYTHON:
        raise CannotRunError(
            f"{folder} is not of Python 3.{_OLDEST_PYTHON} or later; make it again with one that is"
        )
    for program in (folder / "bin/python", Path(settings.get("home", "/"), f"python3.{minor}")):
        python = Python(program.resolve(), minor)
        is_whole = any((each / f"python3.{minor}/os.py").exists() for each in python.libraries())
        if is_whole and python.program.is_file():
            return python
    raise CannotRunError(f"the Python 3.{minor} of {folder} is gone; make the folder again")


def _place_script(source: Path, target: Path) -> None:
    """A script's first line names the Python of the environment that it was installed in."""
    with source.open("rb") as script:
        start = script.read(1024)
    if not re.match(rb"#!(.*python|/bin/sh\n'''exec')", start):
        place(str(source), str(target))
    elif not target.exists():
        target.write_bytes(b"#!/usr/bin/env python\n" + source.read_bytes().partition(b"\n")[2])
        target.chmod(0o700)
