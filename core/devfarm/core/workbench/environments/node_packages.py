"""The third-party part of a project's node_modules folders, laid out as they are in its tree."""

# Paths are strings here: there can be 100,000 of them, for every call.
# ruff: noqa: PTH118
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from devfarm.core.paths import matcher
from devfarm.core.trees.conventions import looks_like_test
from devfarm.core.workbench.environments.files import File, place
from devfarm.core.workbench.environments.tables import json_table, table

# Tools keep caches of the project's own code and tests in the other hidden folders.
_HIDDEN_AND_KEPT = (".bin", ".pnpm", ".store", ".bun", ".prisma")
_LONGEST_SHIM = 1 << 16
_PACKAGE_ROOT = re.compile(r"(node_modules/(@[^/]+/)?[^/]+|\.store/[^/]+/package)/package\.json$")
# A copy that was packed from a folder has all that lay there: specs, keys, reports, source maps.
_is_never_loaded = matcher([".*", "*.md", "*.toml", "*.map", "*.snap", "/coverage/", "/spec/"])


@dataclass(frozen=True)
class NodePackages:
    # Each folder's path in the tree, and where it really is.
    sources: dict[str, str]
    files: dict[str, File] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)

    def write(self, root: Path) -> None:
        for path, file in self.files.items():
            if "node_modules/.bin/" in path and file.size < _LONGEST_SHIM:
                self._place_shim(Path(file.source), root, root / path)
            else:
                place(file.source, f"{root}/{path}")
        for path, target in self.links.items():
            if (root / target).exists():
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).symlink_to(os.path.relpath(root / target, (root / path).parent))

    def _place_shim(self, source: Path, root: Path, target: Path) -> None:
        """pnpm's name the folder that they were installed in."""
        script = source.read_bytes()
        for path, real in self.sources.items():
            script = script.replace(os.fsencode(f"{real}/"), os.fsencode(f"{root}/{path}/"))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(script)
        target.chmod(0o700)

    def read(self, path: str, source: str, own: tuple[str, ...]) -> dict[str, str]:
        """Returns the copies of the project's own packages, which it has passed over."""
        copies = {}
        is_top = path.endswith("node_modules")
        for entry in sorted(os.scandir(source), key=lambda each: each.name):
            inner = f"{path}/{entry.name}"
            is_cache = is_top and entry.name.startswith(".") and entry.name not in _HIDDEN_AND_KEPT
            if is_cache or entry.name == ".git":
                continue
            if entry.is_file(follow_symlinks=False):
                facts = entry.stat(follow_symlinks=False)
                self.files[inner] = File(entry.path, facts.st_size, facts.st_mtime_ns)
            elif not entry.is_dir(follow_symlinks=False):
                self._read_link(inner, os.path.realpath(entry.path))
            elif f"/{inner}".endswith(own):
                copies[inner] = entry.path
            else:
                copies |= self.read(inner, entry.path, own)
        return copies

    def _read_link(self, path: str, target: str) -> None:
        for folder, real in self.sources.items():
            if target.startswith(f"{real}/"):
                self.links[path] = folder + target[len(real) :]


def read_node_modules(folders: Mapping[str, Path], own_names: Collection[str]) -> NodePackages:
    """Without the links that lead out of them. `folders` is by the folder of each package.json."""
    packages = NodePackages(
        {os.path.join(path, "node_modules"): str(each.resolve()) for path, each in folders.items()}
    )
    own = tuple(f"/node_modules/{name}" for name in own_names)
    copies: dict[str, str] = {}
    for path, source in packages.sources.items():
        copies |= packages.read(path, source, own)
    if own_names:
        _settle_copies(packages, copies, own_names)
    return packages


def _settle_copies(packages: NodePackages, copies: dict[str, str], own: Collection[str]) -> None:
    """The project may be one that its own test tool is built on, as Mocha is on `ms`."""
    needed: set[str] = set()
    kept = []
    for path, file in packages.files.items():
        if path.endswith("/package.json") and (copies or _PACKAGE_ROOT.search(path)):
            facts = json_table(Path(file.source).read_text("utf-8-sig", "replace"))
            needed.update(table(facts, "dependencies"))
            if str(facts.get("name")) in own and _PACKAGE_ROOT.search(path):  # under an alias
                kept.append(path.removesuffix("/package.json"))
    for path, source in copies.items():
        if path.rpartition("node_modules/")[2] in needed:
            packages.read(path, source, ())
            kept.append(path)
    for root in kept:
        for path in [each for each in packages.files if each.startswith(f"{root}/")]:
            inner = path.removeprefix(f"{root}/")
            if looks_like_test(inner) or _is_never_loaded(inner):
                del packages.files[path]


def packages_in(root: Path, folders: Collection[str]) -> dict[tuple[str, str], Path]:
    """What is at the top of each written node_modules, by its folder and its name."""
    found = {}
    for folder in folders:
        top = root / folder / "node_modules"
        for path in sorted([*top.glob("[!@]*"), *top.glob("@*/*")]):
            found[folder, str(path.relative_to(top))] = path
    return found
