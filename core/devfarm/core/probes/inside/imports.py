"""Puts the tree on the import path."""

from __future__ import annotations

import sys
from pathlib import Path

_RUNNER = ("pytest", "_pytest", "pluggy", "devfarm_probe", "__main__")


def enter_tree() -> None:
    """Makes imports find the tree's modules, even one named like a module that is loaded."""
    roots, source = [Path.cwd()], Path.cwd() / "src"
    if (source / "__init__.py").exists():
        # It is a package, whose `types.py` must not hide the standard library's.
        sys.path.append(str(source))
    elif source.is_dir():
        roots.append(source)
    sys.path[:0] = map(str, roots)
    own = {module.stem for root in roots for module in root.glob("*.py")}
    for name in own.difference(_RUNNER, sys.builtin_module_names):
        sys.modules.pop(name, None)
