"""The gateway's end of the launcher. It imports little, so that the launcher can start first."""

import atexit
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from devfarm.core.home import home
from devfarm.gateway.farm.variables import common_variables, own_variables

_STOP_SECONDS = 10
_LOG_BYTES = 10 << 20


def command_of(name: str) -> list[str]:
    # With -P, a module in the current folder cannot stand in for one of ours.
    return [sys.executable, "-P", "-m", f"devfarm.{name}"]


def log_path() -> Path:
    return home() / "farm.log"


def open_log() -> IO[bytes]:
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    log = open(log_path(), "ab", opener=lambda path, flags: os.open(path, flags, 0o600))  # noqa: SIM115
    if log.tell() > _LOG_BYTES:
        log.truncate(0)
    return log


class Launcher:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # A killed one is replaced, and its children live on in its process group.
        self._processes: list[subprocess.Popen[bytes]] = []
        self._has_forked = False
        self._start()

    def fork(self, name: str, arguments: Sequence[str], descriptors: Sequence[int]) -> None:
        """The descriptors become its three standard streams, and its line for settings."""
        orders = {"name": name, "arguments": arguments, "environment": own_variables(name)}
        message = [json.dumps(orders).encode()]
        with self._lock:
            self._has_forked = True
            try:
                socket.send_fds(self._socket, message, descriptors)
            except ConnectionError:
                self._socket.close()
                self._start()
                socket.send_fds(self._socket, message, descriptors)

    def stop(self) -> None:
        """Gives its children time to end, and kills those that do not."""
        self._socket.close()
        timer = threading.Timer(_STOP_SECONDS * self._has_forked, self.kill)
        timer.start()
        self._processes[-1].wait()
        timer.cancel()

    def kill(self) -> None:
        for process in self._processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def _start(self) -> None:
        self._socket, its_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with its_end:
            # In a session of its own, so that Ctrl-C reaches only the gateway, which stops it.
            process = subprocess.Popen(
                command_of("gateway.farm.launcher"),
                stdin=its_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=common_variables() | {"DEVFARM_HOME": str(home())},
                cwd="/",
                start_new_session=True,
            )
        self._processes.append(process)


_early: list[Launcher] = []


def start_early() -> None:
    """For a command that will want a farm of its own, before it has imported or read anything."""
    _early.append(Launcher())
    atexit.register(lambda: _early.pop().stop() if _early else None)


def take_launcher() -> Launcher:
    return _early.pop() if _early else Launcher()
