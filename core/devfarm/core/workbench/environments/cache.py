"""Folders that are costly to fill, named by what goes into them. Processes may share them."""

import asyncio
import fcntl
import hashlib
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from devfarm.core.scratch import remove_folder

KEPT_FOLDERS = 16
_LOCK_POLL_SECONDS = 0.1

Fill = Callable[[Path], Awaitable[None]]


class FolderCache:
    """An entry is locked, shared, while in use. Its link `ready` appears once it is whole."""

    def __init__(self, folder: Path, kept: int = KEPT_FOLDERS) -> None:
        self._folder = folder
        self._kept = kept

    @asynccontextmanager
    async def held(self, key: object, fill: Fill) -> AsyncIterator[Path]:
        entry = self._folder / hashlib.sha256(ascii(key).encode()).hexdigest()[:32]
        async with _in_use(entry):
            ready = entry / "ready"
            with (entry / "filling").open("w") as filling:
                await _lock(filling.fileno(), fcntl.LOCK_EX)
                if not ready.exists():
                    ready.symlink_to((await _filled(entry, fill)).name)
                    await asyncio.to_thread(self._drop_oldest)
            entry.touch()
            yield ready.resolve()

    def _drop_oldest(self) -> None:
        with suppress(FileNotFoundError):  # another process is at it too
            entries = sorted(self._folder.iterdir(), key=lambda entry: entry.stat().st_mtime_ns)
            for entry in entries[: -self._kept]:
                with suppress(BlockingIOError), _opened(entry) as handle:
                    fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if os.path.samestat(os.fstat(handle), entry.stat()):
                        (entry / "ready").unlink(missing_ok=True)
                        remove_folder(entry)


async def _filled(entry: Path, fill: Fill) -> Path:
    for remains in filter(Path.is_dir, entry.iterdir()):
        await asyncio.to_thread(remove_folder, remains)
    # A new name each time, since what a killed process started may still be writing.
    folder = Path(tempfile.mkdtemp(dir=entry)).resolve()
    try:
        await fill(folder)
    except Exception:
        await asyncio.to_thread(remove_folder, folder)
        raise
    return folder


@asynccontextmanager
async def _in_use(entry: Path) -> AsyncIterator[None]:
    while True:
        entry.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                handle = stack.enter_context(_opened(entry))
                await _lock(handle, fcntl.LOCK_SH)
                is_current = os.path.samestat(os.fstat(handle), entry.stat())
            except FileNotFoundError:
                is_current = False
            # Else it was dropped while we waited.
            if is_current:
                yield
                return


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        yield handle
    finally:
        os.close(handle)


async def _lock(handle: int, kind: int) -> None:
    """Polls, since a thread that is blocked on a lock cannot be cancelled."""
    while True:
        try:
            return fcntl.flock(handle, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            await asyncio.sleep(_LOCK_POLL_SECONDS)
