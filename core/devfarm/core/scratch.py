"""Temporary folders that go away, even if their process is killed."""

import atexit
import fcntl
import functools
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LOCK = ".held"


def new_folder() -> Path:
    """It lasts until it is removed, or this process ends."""
    return Path(tempfile.mkdtemp(dir=_process_folder()))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = new_folder()
    try:
        yield folder
    finally:
        remove_folder(folder)


def held_folder(parent: Path) -> Path:
    """A 0700 folder that lasts as long as this process. Sweeps up those of dead processes."""
    for lock_path in parent.glob(f"devfarm-*/{_LOCK}"):
        with suppress(OSError):
            if lock_path.lstat().st_uid == os.getuid():
                with lock_path.open() as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove_held(lock_path.parent)
    folder = Path(tempfile.mkdtemp(prefix="devfarm-", dir=parent)).resolve()
    # The lock gets its name only once it is held, so no sweep can take a new folder for dead.
    descriptor, unnamed = tempfile.mkstemp(dir=folder)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    Path(unnamed).rename(folder / _LOCK)
    atexit.register(_remove_held, folder)
    return folder


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        # Sandboxed code may have taken the owner's rights away from folders that it made.
        with suppress(OSError):
            folder.chmod(stat.S_IRWXU)
            for parent, names, _ in os.walk(folder):
                for child in (Path(parent, name) for name in names):
                    if not child.is_symlink():
                        child.chmod(stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)


def _remove_held(folder: Path) -> None:
    """The lock goes last, so that the next sweep finishes the job if this one is killed."""
    for child in folder.glob("*/"):
        if not child.is_symlink():
            remove_folder(child)
    remove_folder(folder)


@functools.cache
def _process_folder() -> Path:
    return held_folder(Path(tempfile.gettempdir()))
