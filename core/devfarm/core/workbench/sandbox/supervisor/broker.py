"""Answers the calls that Landlock cannot judge and that the filter cannot judge alone."""

# ruff: noqa: PTH101, PTH115, PTH118, PTH123
import errno
import fcntl
import os
import struct

from . import kernel
from .family import Family
from .syscalls import NUMBERS

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_QUESTION, _ANSWER = struct.Struct("QIIiIQ6q"), struct.Struct("QqiI")
_LET_IT_THROUGH = 1
_AT_SYMLINK_NOFOLLOW = 0x100
_PATH_BYTES, _TWO_TIMES_BYTES = 4096, 32
_ALL_PROCESSES = 2**22
_NAMES = {number: name for name, number in NUMBERS.items()}
_FILE_CALLS = ("chmod", "fchmod", "fchmodat", "utimensat", "truncate")


class Broker:
    def __init__(self, listener: int, writable: list[str], family: Family) -> None:
        self.listener = listener
        self._writable = tuple(f"{folder}/" for folder in writable)
        self._family = family

    def answer(self) -> None:
        question = bytearray(_QUESTION.size)
        try:
            fcntl.ioctl(self.listener, _RECEIVE, question)
            ticket, caller, _, number, _, _, *arguments = _QUESTION.unpack(question)
            error, flags = self._decide(caller, _NAMES[number], arguments)
            fcntl.ioctl(self.listener, _SEND, _ANSWER.pack(ticket, 0, -error, flags))
        except FileNotFoundError:
            pass  # the caller was interrupted or killed

    def _decide(self, caller: int, name: str, arguments: list[int]) -> tuple[int, int]:
        try:
            if name in _FILE_CALLS:
                # Done here, since the caller could swap the path once it had been checked.
                self._change_file(caller, name, arguments)
                return 0, 0
            if name in ("setsid", "setpgid") or self._is_in_job(_as_int(arguments[0])):
                return 0, _LET_IT_THROUGH
        except OSError as error:
            return error.errno or errno.EPERM, 0
        except (OverflowError, ValueError):
            return errno.EFAULT, 0
        return errno.ESRCH, 0

    def _is_in_job(self, target: int) -> bool:
        """`target` is as for kill: a process, 0 for the caller's group, or a negated group."""
        if target >= -1:
            return target == 0 or (target > 0 and self._family.includes(target))
        return any(process.group == -target for process in self._family.members(_ALL_PROCESSES))

    def _change_file(self, caller: int, name: str, arguments: list[int]) -> None:
        if name in ("chmod", "truncate"):
            arguments = [kernel.AT_FDCWD, *arguments]
        elif name == "fchmod":
            arguments = [arguments[0], 0, arguments[1]]
        folder, path_address, value = arguments[:3]
        follow = not (name == "utimensat" and arguments[3] & _AT_SYMLINK_NOFOLLOW)
        path = _path_named(caller, _as_int(folder), path_address)
        file = os.open(path, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
        try:
            pinned = f"/proc/self/fd/{file}"
            if not f"{os.readlink(pinned)}/".startswith(self._writable):
                raise PermissionError
            if name == "truncate":
                os.truncate(pinned, value)
            elif name == "utimensat":
                times = _read(caller, value, _TWO_TIMES_BYTES) if value else None
                kernel.call("utimensat", kernel.AT_FDCWD, pinned.encode(), times)
            else:
                os.chmod(pinned, value & 0o1777)
        finally:
            os.close(file)


def _path_named(caller: int, folder: int, address: int) -> bytes:
    """The path by which this process reaches what the caller named."""
    own = b"/proc/%d/" % caller
    start = own + (b"cwd" if folder == kernel.AT_FDCWD else b"fd/%d" % folder)
    if not address:
        return start
    path = _read(caller, address, _PATH_BYTES).partition(b"\0")[0]
    if path.startswith(b"/proc/self/"):
        return own + path.removeprefix(b"/proc/self/")
    return os.path.join(start, path) if path else b""


def _read(caller: int, address: int, size: int) -> bytes:
    with open(f"/proc/{caller}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address).ljust(size, b"\0")


def _as_int(register: int) -> int:
    """The kernel reads only the low half of the register for an int."""
    return (register + 2**31) % 2**32 - 2**31
