"""Measures a job against its limits on processes, memory and disk."""

# ruff: noqa: PTH116, PTH123, PTH208
from __future__ import annotations

import os
import stat

from .family import Family, Process
from .plan import THREADS_PER_PROCESS, Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_FILES_PER_LOOK = 300
_LOOKS_BETWEEN_COUNTS = 5
_SMALLEST_FILE_BYTES = 4096


class Meter:
    def __init__(self, plan: Plan, family: Family, started_ns: int) -> None:
        self._plan, self._family, self._started_ns = plan, family, started_ns
        self._disk_count: Iterator[int] = iter(())
        self._looks_to_skip = 0

    def exceeded(self) -> str | None:
        most_processes = self._plan["processes"]
        members = self._family.members(at_most=most_processes + 1)
        threads = sum(process.threads for process in members)
        if len(members) > most_processes or threads > most_processes * THREADS_PER_PROCESS:
            return "processes"
        if self._memory_exceeded(members):
            return "memory"
        # A large tree is counted over many looks, so that the other limits are not kept waiting.
        self._looks_to_skip -= 1
        for _ in range(_FILES_PER_LOOK if self._looks_to_skip < 0 else 0):
            so_far = next(self._disk_count, None)
            if so_far is None:
                self._disk_count = self._count_disk(members)
                self._looks_to_skip = _LOOKS_BETWEEN_COUNTS
                break
            if so_far > self._plan["disk_bytes"]:
                return "disk"
        return None

    def left_too_much_on_disk(self) -> bool:
        return any(so_far > self._plan["disk_bytes"] for so_far in self._count_disk([]))

    def _memory_exceeded(self, members: list[Process]) -> bool:
        resident = [_bytes_in(p, "status", b"RssAnon: RssShmem: VmSwap: VmPTE:") for p in members]
        if sum(resident) <= self._plan["memory_bytes"]:
            return False
        # Slower to read, but it counts once the pages that forks share.
        shares = [_bytes_in(p, "smaps_rollup", b"Pss_Anon: Pss_Shmem: SwapPss:") for p in members]
        used = sum(share or whole for share, whole in zip(shares, resident, strict=True))
        return used > self._plan["memory_bytes"]

    def _count_disk(self, members: list[Process]) -> Iterator[int]:
        """Yields the running total for what the job made or changed, after each file."""
        total = 0
        seen = set()
        for files in (_deleted_but_open(members), _files_under(self._plan["writable"])):
            for file in files:
                if file.st_ctime_ns >= self._started_ns and (file.st_dev, file.st_ino) not in seen:
                    seen.add((file.st_dev, file.st_ino))
                    total += max(file.st_size, _SMALLEST_FILE_BYTES)
                yield total


def _bytes_in(process: Process, table: str, labels: bytes) -> int:
    try:
        with open(f"{process.folder()}/{table}", "rb") as lines:
            wanted = tuple(labels.split())
            return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(wanted))
    except (OSError, IndexError):
        return 0


def _files_under(roots: list[str]) -> Iterator[os.stat_result]:
    folders = list(roots)
    while folders:
        for path, file in _entries(folders.pop(), follow_links=False):
            if stat.S_ISDIR(file.st_mode):
                folders.append(path)
            yield file


def _deleted_but_open(members: list[Process]) -> Iterator[os.stat_result]:
    for process in members:
        for _, file in _entries(f"/proc/{process.pid}/fd", follow_links=True):
            if stat.S_ISREG(file.st_mode) and file.st_nlink == 0:
                yield file


def _entries(folder: str, follow_links: bool) -> Iterator[tuple[str, os.stat_result]]:
    try:
        names = os.listdir(folder)
    except OSError:
        return
    for name in names:
        path = f"{folder}/{name}"
        try:
            yield path, os.stat(path, follow_symlinks=follow_links)
        except OSError:
            continue
