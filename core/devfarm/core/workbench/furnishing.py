"""Puts into a fresh checkout what git does not hold: packages, generated files and caches."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from devfarm.core.scratch import remove_folder


def link_node_modules(tree: Path, targets: Mapping[tuple[str, str], Path]) -> None:
    """Folders of links and not one link each, since tools keep their caches in them."""
    folders = {name: tree / name / "node_modules" for name, _ in targets}
    folders = {name: folder for name, folder in folders.items() if _is_real(folder.parent)}
    for folder in folders.values():
        if folder.is_symlink() or folder.is_file():
            folder.unlink()
        remove_folder(folder)
    for (folder_name, name), target in targets.items():
        if folder_name in folders:
            link = folders[folder_name] / name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(tree / target)


def copy_generated(tree: Path, files: Mapping[str, Path]) -> None:
    for path, source in files.items():
        if _is_real((tree / path).parent) and not os.path.lexists(tree / path):
            shutil.copy(source, tree / path)


def mirror(start: Path, folder: Path) -> None:
    """Folders of its own, and links to files that stay read-only: no job can spoil them."""
    folder.mkdir()
    for entry in os.scandir(start):
        if entry.name == "git":  # Cargo's clones, in which git follows no link
            shutil.copytree(entry.path, folder / entry.name, symlinks=True)
        elif entry.is_dir(follow_symlinks=False):
            mirror(Path(entry.path), folder / entry.name)
        else:
            _link(entry, f"{folder}/{entry.name}")


def _link(entry: os.DirEntry[str], path: str) -> None:
    if entry.is_symlink():
        # A link cannot be rewritten, and one more name for it is far quicker to remove.
        with suppress(OSError):
            return os.link(entry.path, path, follow_symlinks=False)
    return os.symlink(entry.path, path)  # noqa: PTH211


def _is_real(folder: Path) -> bool:
    """A patch may have put a link in its place, to have us write elsewhere."""
    return folder.is_dir() and folder.resolve() == folder
