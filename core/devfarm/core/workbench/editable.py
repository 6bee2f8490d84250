"""What an editable install of a tree's Python projects would make: paths, metadata and commands."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from devfarm.core.workbench.environments.python_projects import PythonProject, PythonProjects

_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)
_TARGET = re.compile(r"([\w.]+) *: *([\w.]+) *(\[.*\])?")
_SCRIPT = """\
#!/usr/bin/env python
import pkgutil, sys
if __name__ == "__main__":
    sys.exit(pkgutil.resolve_name("{}:{}")())
"""


def install_editable(
    projects: PythonProjects,
    base: PythonProjects,
    versions: Mapping[str, str],
    tree: Path,
    folder: Path,
) -> None:
    """Fills `folder` with `bin`, a site for each project, and the list that `imports.py` reads."""
    (folder / "bin").mkdir(parents=True)
    # A patch may not bring a plugin of its own into the runner that judges it.
    plugins = {pair for each in base.all for pair in each.entry_points.get("pytest11", {}).items()}
    rows = []
    for number, project in enumerate(projects.all):
        site = folder / f"site-{number}"
        site.mkdir()
        for name, path in project.renamed_packages.items():
            (site / name).symlink_to(tree / path)
        if project.name:
            _write_metadata(project, versions.get(project.name, project.version), plugins, site)
        if project.is_installed:
            _write_scripts(project, folder / "bin")
        paths = (tree / project.folder, site, *(tree / root for root in project.roots))
        rows.append("\t".join(["installed" * project.is_installed, *map(str, paths)]))
    (folder / "projects").write_bytes(os.fsencode("\n".join(rows)))


def _write_metadata(
    project: PythonProject, version: str, plugins: set[tuple[str, str]], site: Path
) -> None:
    info = site / f"{project.name.replace('-', '_')[:100]}-0.dist-info"
    info.mkdir()
    facts = f"Metadata-Version: 2.1\nName: {project.name}\nVersion: {version}\n"
    (info / "METADATA").write_text(facts, "utf-8")
    lines = []
    for group, entries in project.entry_points.items():
        pairs = (
            pair for pair in entries.items() if group.strip("[]") != "pytest11" or pair in plugins
        )
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in pairs)]
    (info / "entry_points.txt").write_text("\n".join(filter(str.isprintable, lines)), "utf-8")


def _write_scripts(project: PythonProject, folder: Path) -> None:
    for name, target in project.entry_points.get("console_scripts", {}).items():
        if _NAME.fullmatch(name) and (found := _TARGET.fullmatch(target.strip())):
            (folder / name).write_text(_SCRIPT.format(found[1], found[2]), "utf-8")
            (folder / name).chmod(0o700)
