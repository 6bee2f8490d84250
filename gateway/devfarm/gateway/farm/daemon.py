"""The farm that `devfarm up` leaves running. It holds a lock for as long as it lives."""

import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from devfarm.core.errors import CannotRunError, FarmError
from devfarm.core.settings import home, load_settings
from devfarm.gateway.farm.ollama_server import ollama_host
from devfarm.gateway.farm.processes import ALL_LAYERS, command_of, log_path, open_log, running_farm

_READY = "ready"
_STOP_SECONDS = 60


class Daemon(NamedTuple):
    pid: int
    address: str


def running_daemon() -> Daemon | None:
    """A file that nobody holds is what a killed farm left behind."""
    try:
        with _state_path().open() as state:
            try:
                fcntl.flock(state, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return Daemon(**json.load(state))
    except FileNotFoundError:
        pass
    return None


def start() -> bool:
    """False if it was running already."""
    with open_log() as log, FileLock(home() / "up.lock"):
        if running_daemon():
            return False
        daemon = subprocess.Popen(
            command_of("gateway.farm.daemon"),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd="/",
            env={**os.environ, "DEVFARM_HOME": str(home())},
            start_new_session=True,
        )
        assert daemon.stdout is not None
        if (said := daemon.stdout.readline().decode(errors="replace").strip()) != _READY:
            daemon.wait()
            raise CannotRunError(said or f"the farm did not start; see {log_path()}")
        return True


def stop() -> bool:
    """False if it was not running."""
    if not (daemon := running_daemon()):
        return False
    os.kill(daemon.pid, signal.SIGTERM)
    deadline = time.monotonic() + _STOP_SECONDS
    while running_daemon() == daemon:
        if time.monotonic() > deadline:
            raise CannotRunError(f"the farm (process {daemon.pid}) did not stop; see {log_path()}")
        time.sleep(0.02)
    return True


def _state_path() -> Path:
    return home() / "up.json"


def _serve() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # Locked and filled before it gets its name; released when this process ends, however it does.
    draft = _state_path().with_suffix(".new")
    state = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    fcntl.flock(state, fcntl.LOCK_EX)
    with (
        ollama_host(load_settings(), install=False) as host,
        running_farm(
            ALL_LAYERS, {"OLLAMA_HOST": host} if host else {}, own_runs_only=False
        ) as address,
    ):
        os.write(state, json.dumps(Daemon(os.getpid(), address)._asdict()).encode())
        draft.replace(_state_path())
        print(_READY, flush=True)
        while True:
            signal.pause()


if __name__ == "__main__":
    try:
        _serve()
    except FarmError as error:
        print(error)
