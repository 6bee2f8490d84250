"""Puts chosen files in a new folder. The sandbox gets that, and never the one they came from."""

# Paths are strings here: there can be 100,000 of them, for every call.
# ruff: noqa: PTH103, PTH118, PTH120
import functools
import os
import shutil
import stat
from pathlib import Path
from typing import NamedTuple


class File(NamedTuple):
    source: str
    size: int
    changed: int


class Bounds:
    """A folder whose links are not trusted to stay inside it."""

    def __init__(self, root: Path) -> None:
        self._root = os.path.join(root.resolve(), "")
        self._real = functools.cache(os.path.realpath)

    def file(self, path: str) -> File | None:
        if not f"{self._real(os.path.dirname(path))}/".startswith(self._root):
            return None
        try:
            facts = os.lstat(path)
        except OSError:
            return None
        return File(path, facts.st_size, facts.st_mtime_ns) if stat.S_ISREG(facts.st_mode) else None

    def text(self, path: Path) -> str:
        return path.read_text("utf-8", "replace") if self.file(str(path)) else ""


def place_all(files: dict[str, File | None], root: Path) -> None:
    for path, file in files.items():
        if file:
            place(file.source, f"{root}/{path}")


def place(source: str, target: str) -> None:
    """A hard link takes no room, but cannot cross file systems or owners."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    try:
        os.link(source, target)
    except FileExistsError:
        pass
    except OSError:
        shutil.copy2(source, target)
