"""The job's processes. The supervisor adopts orphans, so they are exactly its descendants."""

# ruff: noqa: PTH123, PTH208, SIM105
import os
import time

from .kernel import SIGKILL


class Process:
    def __init__(self, pid: int) -> None:
        """Raises OSError if it has gone."""
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
            fields = stat.read().rpartition(b")")[2].split()
        if not fields:
            raise ProcessLookupError(pid)
        self.pid = pid
        self.parent, self.group, self.threads = int(fields[1]), int(fields[2]), int(fields[17])
        self._first_thread_ended = fields[0] == b"Z"

    def folder(self) -> str:
        """Where /proc shows its memory and files, which an ended thread no longer has."""
        threads = f"/proc/{self.pid}/task"
        thread = os.listdir(threads)[-1] if self._first_thread_ended else self.pid
        return f"{threads}/{thread}"


class Family:
    def __init__(self, first: int) -> None:
        self.first = first
        self._strangers: set[int] = set()
        self.status: int | None = None

    def members(self, at_most: int) -> list[Process]:
        """Stops early, since a fork storm leaves little time to count it."""
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        self._strangers.intersection_update(pids)
        found: dict[int, Process] = {}
        for pid in pids:
            if len(found) < at_most:
                self._trace(pid, found)
        return list(found.values())

    def includes(self, pid: int) -> bool:
        found: dict[int, Process] = {}
        self._trace(pid, found)
        return pid in found

    def reap(self) -> bool:
        """Collects the processes that have ended, and says whether any are left."""
        while True:
            try:
                pid, wait_status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self.first and self.status is None:
                code = os.waitstatus_to_exitcode(wait_status)
                self.status = code if code >= 0 else 128 - code

    def kill(self) -> None:
        if self.status is None:
            _kill(-self.first)
        self._strangers.clear()
        while self.reap():
            # Whole groups, since a group cannot fork its way out of a signal. Ours has the first
            # process in it until that makes its own.
            for group in {process.group for process in self.members(at_most=1024)}:
                _kill(self.first if group == os.getpgrp() else -group)
            time.sleep(0.001)

    def _trace(self, pid: int, found: dict[int, Process]) -> None:
        """Follows a process's parents, and files them all under `found` or the strangers."""
        line: dict[int, Process] = {}
        while pid not in found and pid != os.getpid():
            if pid == 0 or pid in self._strangers:
                self._strangers.update(line)
                return
            try:
                line[pid] = Process(pid)
            except OSError:
                return
            pid = line[pid].parent
        found.update(line)


def _kill(target: int) -> None:
    if abs(target) > 1:  # /proc gives a dying process the group 0 or -1
        try:
            os.kill(target, SIGKILL)
        except ProcessLookupError:
            pass
