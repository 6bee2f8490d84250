"""Puts the tree's projects on the import path, the working folder's first."""

from __future__ import annotations

import os
import sys
from pathlib import Path

_RUNNER = ("pytest", "_pytest", "pluggy", "devfarm_probe", "__main__")


def add_projects() -> None:
    """As an editable install would. Every Python but a probe, which is isolated, starts so."""
    folder, own, others = _paths()
    # Ahead of any installed copy, unless it is a folder that holds all else besides.
    _add([path for path in own if path != folder], [folder, *others])


def enter_tree() -> None:
    """Makes imports find the tree's modules, even one named like a module that is loaded."""
    _, own, others = _paths()
    here, source = Path.cwd(), Path.cwd() / "src"
    roots = [here, *own]
    # If it is a package, its `types.py` must not hide the standard library's.
    if source.is_dir() and not (source / "__init__.py").exists():
        roots.append(source)
    _add(roots, others)
    names = {module.stem for root in roots for module in root.glob("*.py")}
    for name in names.difference(_RUNNER, sys.builtin_module_names):
        sys.modules.pop(name, None)


def _paths() -> tuple[Path, list[Path], list[Path]]:
    """The folder of the nearest project, or else the root's; its paths; and those of the others."""
    tree, here = Path(os.environ["DEVFARM_TREE"]), Path.cwd()
    listed = os.fsdecode(Path(os.environ["DEVFARM_INSTALLED"], "projects").read_bytes())
    rows = [line.split("\t") for line in listed.split("\n")]
    paths = {Path(row[1]): [Path(path) for path in row[2:]] for row in rows}
    nearest = next((folder for folder in (here, *here.parents) if folder in paths), tree)
    installed = [Path(path) for row in rows if row[0] for path in row[2:]]
    return nearest, paths[nearest], [tree, *installed, tree / "src"]


def _add(first: list[Path], last: list[Path]) -> None:
    sys.path[:] = dict.fromkeys([*map(str, first), *sys.path, *map(str, last)])
