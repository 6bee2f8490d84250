"""Runs a farm's processes, on Unix sockets, and restarts any that dies."""

import os
import pickle
import secrets
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from devfarm.core.errors import CannotRunError, InputError
from devfarm.core.scratch import held_folder
from devfarm.core.settings import Settings, load_settings
from devfarm.gateway.farm.launching import Launcher, log_path, open_log, take_launcher

LAYERS = ("planning", "execution", "verification")
# Only an improvement needs the last two.
ALL_LAYERS = (*LAYERS, "optimization", "editor")

_RESTART_SECONDS = 0.2
_LONGEST_RESTART_SECONDS = 10
# A socket's whole path may have only 107 characters.
_LONGEST_TEMPORARY_FOLDER = 60


@contextmanager
def running_farm(
    layers: Sequence[str], ollama_host: str | None, *, own_runs_only: bool
) -> Iterator[str]:
    """Yields the reconciler's address."""
    temporary = tempfile.gettempdir()
    folder = held_folder(
        Path(temporary if len(os.fsencode(temporary)) <= _LONGEST_TEMPORARY_FOLDER else "/tmp")
    )
    addresses = {name: f"unix:{folder}/{name}" for name in ("reconciler", *ALL_LAYERS)}
    options: dict[str, list[str]] = {name: [] for name in ("reconciler", *layers)}
    options["reconciler"] = [
        *(f"--{name}={addresses[name]}" for name in ALL_LAYERS),
        f"--identity={secrets.token_hex(8)}",
        *["--own-runs-only"] * own_runs_only,
    ]

    def current_settings() -> Settings:
        settings = load_settings()
        return replace(settings, ollama_host=ollama_host or settings.ollama_host)

    with open_log() as log:
        launcher, children = take_launcher(), []
        try:
            for name, own in options.items():
                children.append(_Child(launcher, name, addresses[name], own, current_settings, log))
            for child in children:
                child.wait_until_listening()
            yield addresses["reconciler"]
        finally:
            for child in children:
                child.ask_to_stop()
            launcher.stop()


class _Child:
    def __init__(
        self,
        launcher: Launcher,
        name: str,
        address: str,
        options: list[str],
        settings: Callable[[], Settings],
        log: IO[bytes],
    ) -> None:
        self._launcher, self._name, self._address = launcher, name, address
        self._arguments = ["--supervised", f"--listen={address}", *options]
        self._settings, self._log = settings, log
        self._stopping = threading.Event()
        self._replacing = threading.Lock()
        self._start()

    def wait_until_listening(self) -> None:
        said = self._output.readline().strip()
        if said != self._address:
            raise CannotRunError(said or f"{self._name} did not start; see {log_path()}")
        threading.Thread(target=self._keep_running, daemon=True).start()

    def ask_to_stop(self) -> None:
        with self._replacing:
            self._stopping.set()
            self._input.close()

    def _start(self) -> None:
        (its_input, to_it), (from_it, its_output) = os.pipe(), os.pipe()
        self._input, self._output = os.fdopen(to_it, "wb"), os.fdopen(from_it, errors="replace")
        line, its_line = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with its_line, os.fdopen(its_input), os.fdopen(its_output, "wb"):
            descriptors = [its_input, its_output, self._log.fileno(), its_line.fileno()]
            self._launcher.fork(self._name, self._arguments, descriptors)
        threading.Thread(target=self._tell_settings, args=[line], daemon=True).start()

    def _tell_settings(self, line: socket.socket) -> None:
        """Read afresh each time, so that a key added while the farm is up is found."""
        with line, suppress(ConnectionError):
            while question := line.recv(100):
                provider = question.decode(errors="replace").removesuffix(":")
                needed = "database_url" if self._name == "reconciler" else f"{provider}_api_key"
                try:
                    line.send(pickle.dumps(self._settings().with_only_secret(needed)))
                except (InputError, OSError) as error:
                    line.send(pickle.dumps(error))

    def _keep_running(self) -> None:
        pause = _RESTART_SECONDS
        while True:
            with self._output as output:
                said = output.read().strip()
            if said in ("", self._address):
                pause = _RESTART_SECONDS
            elif not self._stopping.is_set():
                with suppress(OSError):  # the cause may well be a full disk
                    os.write(self._log.fileno(), f"{self._name} cannot start: {said}\n".encode())
                pause = min(pause * 2, _LONGEST_RESTART_SECONDS)
            if self._stopping.wait(pause):
                return
            with self._replacing:
                if self._stopping.is_set():
                    return
                self._input.close()
                self._start()
