"""Runs a farm's processes as children, on Unix sockets, and restarts any that dies."""

import os
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from devfarm.core.errors import CannotRunError
from devfarm.core.scratch import held_folder
from devfarm.core.settings import home

LAYERS = ("planning", "execution", "verification")
# Only an improvement needs the last two.
ALL_LAYERS = (*LAYERS, "optimization", "editor")

_STOP_SECONDS = 10
_RESTART_SECONDS = 0.2
_LONGEST_RESTART_SECONDS = 10
_LOG_BYTES = 10 << 20
# A socket's whole path may have only 107 characters.
_LONGEST_TEMPORARY_FOLDER = 60


def command_of(name: str) -> list[str]:
    # With -P, a module in the current folder cannot stand in for one of ours.
    return [sys.executable, "-P", "-m", f"devfarm.{name}"]


def log_path() -> Path:
    return home() / "farm.log"


@contextmanager
def running_farm(
    layers: Sequence[str], environment: Mapping[str, str], *, own_runs_only: bool
) -> Iterator[str]:
    """Yields the reconciler's address."""
    temporary = tempfile.gettempdir()
    folder = held_folder(
        Path(temporary if len(os.fsencode(temporary)) <= _LONGEST_TEMPORARY_FOLDER else "/tmp")
    )
    addresses = {name: f"unix:{folder}/{name}" for name in ("reconciler", *ALL_LAYERS)}
    options: dict[str, list[str]] = {name: [] for name in layers}
    options["reconciler"] = [
        *(f"--{name}={addresses[name]}" for name in ALL_LAYERS),
        f"--identity={secrets.token_hex(8)}",
        *["--own-runs-only"] * own_runs_only,
    ]
    inherited = {**os.environ, **environment, "DEVFARM_HOME": str(home())}
    with open_log() as log:
        children: list[_Child] = []
        try:
            for name, more in options.items():
                children.append(_Child(name, addresses[name], more, inherited, log))
            for child in children:
                child.wait_until_listening()
            yield addresses["reconciler"]
        finally:
            for child in children:
                child.ask_to_stop()
            for child in children:
                child.wait_until_stopped()


def open_log() -> IO[bytes]:
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    log = open(log_path(), "ab", opener=lambda path, flags: os.open(path, flags, 0o600))  # noqa: SIM115
    if log.tell() > _LOG_BYTES:
        log.truncate(0)
    return log


class _Child:
    def __init__(
        self,
        name: str,
        address: str,
        options: list[str],
        environment: Mapping[str, str],
        log: IO[bytes],
    ) -> None:
        self._name = name
        self._address = address
        self._command = [*command_of(name), "--supervised", f"--listen={address}", *options]
        self._environment = dict(environment)
        if name != "reconciler":
            self._environment.pop("DEVFARM_DATABASE_URL", None)
        self._log = log
        self._stopping = threading.Event()
        self._replacing = threading.Lock()
        self._process = self._start()

    def wait_until_listening(self) -> None:
        assert self._process.stdout is not None
        said = self._process.stdout.readline().decode(errors="replace").strip()
        if said != self._address:
            raise CannotRunError(said or f"{self._name} did not start; see {log_path()}")
        threading.Thread(target=self._keep_running, daemon=True).start()

    def ask_to_stop(self) -> None:
        with self._replacing:
            self._stopping.set()
            assert self._process.stdin is not None
            self._process.stdin.close()

    def wait_until_stopped(self) -> None:
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        # In a session of its own, so that Ctrl-C reaches only the gateway, which stops it in order.
        return subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=self._environment,
            cwd="/",
            start_new_session=True,
        )

    def _keep_running(self) -> None:
        pause = _RESTART_SECONDS
        while True:
            assert self._process.stdout is not None
            with self._process.stdout as output:
                said = output.read().decode(errors="replace").strip()
            if said in ("", self._address):
                pause = _RESTART_SECONDS
            elif not self._stopping.is_set():
                with suppress(OSError):  # the cause may well be a full disk
                    os.write(self._log.fileno(), f"{self._name} cannot start: {said}\n".encode())
                pause = min(pause * 2, _LONGEST_RESTART_SECONDS)
            if self._stopping.wait(pause):
                return
            with self._replacing, self._process:
                if self._stopping.is_set():
                    return
                self._process = self._start()
