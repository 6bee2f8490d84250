"""Finds the project among the packages that come with a Python, a Node.js or the system.

Their folders are given to the sandbox as they are, and a copy there may hold the project's tests.
"""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from devfarm.core.workbench.environments.distributions import own_in
from devfarm.core.workbench.environments.python_projects import PythonProjects


def installed_copies(
    folders: Iterable[Path], python: PythonProjects, node_names: Collection[str]
) -> Iterator[Path]:
    """Each folder is a prefix, or its `lib`."""
    libraries = {each.resolve() for folder in folders for each in (folder, folder / "lib")}
    # Not npm's own folder, whose packages it needs.
    for library in sorted(each for each in libraries if each.name.startswith("lib")):
        yield from filter(Path.exists, (library / "node_modules" / name for name in node_names))
        for site in library.glob("python*/*-packages/"):
            yield from sorted(own_in(site, python))
