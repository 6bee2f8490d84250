"""Finds, starts and stops the farm that `devfarm up` leaves running."""

import fcntl
import json
import os
import signal
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from devfarm.core.errors import CannotRunError
from devfarm.core.home import home
from devfarm.gateway.farm.launching import command_of, log_path, open_log

READY = "ready"
_STOP_SECONDS = 60


class Daemon(NamedTuple):
    pid: int
    address: str


def running_daemon() -> Daemon | None:
    """A file that nobody holds is what a killed farm left behind."""
    try:
        with state_path().open() as state:
            try:
                fcntl.flock(state, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return Daemon(**json.load(state))
    except FileNotFoundError:
        pass
    return None


def start() -> bool:
    """False if it was running already."""
    with open_log() as log, (home() / "up.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if running_daemon():
            return False
        daemon = subprocess.Popen(
            command_of("gateway.farm.standing"),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd="/",
            env={**os.environ, "DEVFARM_HOME": str(home())},
            start_new_session=True,
        )
        assert daemon.stdout is not None
        if (said := daemon.stdout.readline().decode(errors="replace").strip()) != READY:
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


def state_path() -> Path:
    return home() / "up.json"
