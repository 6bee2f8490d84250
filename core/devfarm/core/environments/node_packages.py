"""The third-party part of a node_modules folder."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from devfarm.core.environments.files import Bounds, File, place

# Tools keep caches of the project's own code and tests in the other hidden folders.
_HIDDEN_AND_KEPT = (".bin", ".pnpm", ".store", ".bun", ".prisma")


@dataclass(frozen=True)
class NodePackages:
    files: dict[str, File] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)

    def write(self, root: Path) -> None:
        folder = root / "node_modules"
        folder.mkdir()
        for path, file in self.files.items():
            place(file.source, f"{folder}/{path}")
        for path, target in self.links.items():
            if (folder / target).exists():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).symlink_to(os.path.relpath(folder / target, (folder / path).parent))


def read_node_modules(folder: Path, own_names: Collection[str]) -> NodePackages:
    """Without the links that lead out of it, and without any copy of the project's packages."""
    root, bounds, packages = str(folder.resolve()), Bounds(folder), NodePackages()
    own = tuple(f"/node_modules/{name}" for name in own_names)
    for parent, folders, files in os.walk(root):
        is_top = parent == root or parent.endswith("/node_modules")
        kept = []
        for name in sorted(folders + files):
            source = f"{parent}/{name}"
            path = source[len(root) + 1 :]
            if f"/node_modules/{path}".endswith(own):
                continue
            if is_top and name.startswith(".") and name not in _HIDDEN_AND_KEPT:
                continue
            if file := bounds.file(source):
                packages.files[path] = file
            elif not os.path.islink(source):  # noqa: PTH114
                kept.append(name)
            elif (target := os.path.realpath(source)).startswith(f"{root}/"):
                packages.links[path] = target[len(root) + 1 :]
        folders[:] = kept
    return packages


def packages_in(root: Path) -> dict[str, Path]:
    """What is at the top of a written folder, by the name that it is imported by."""
    folder = root / "node_modules"
    found = sorted([*folder.glob("[!@.]*"), *folder.glob("@*/*")])
    return {str(path.relative_to(folder)): path for path in found}
