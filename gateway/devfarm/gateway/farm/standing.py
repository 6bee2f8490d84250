"""The program that `devfarm up` leaves running. It holds a lock for as long as it lives."""

import fcntl
import json
import os
import signal
import sys

from devfarm.core.errors import FarmError
from devfarm.core.settings import load_settings
from devfarm.gateway.farm.daemon import READY, Daemon, state_path
from devfarm.gateway.farm.ollama_server import ollama_host
from devfarm.gateway.farm.processes import ALL_LAYERS, running_farm


def _serve() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # Locked and filled before it gets its name; released when this process ends, however it does.
    draft = state_path().with_suffix(".new")
    state = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    fcntl.flock(state, fcntl.LOCK_EX)
    with (
        ollama_host(load_settings(), install=False) as host,
        running_farm(ALL_LAYERS, host, own_runs_only=False) as address,
    ):
        os.write(state, json.dumps(Daemon(os.getpid(), address)._asdict()).encode())
        draft.replace(state_path())
        print(READY, flush=True)
        while True:
            signal.pause()


if __name__ == "__main__":
    try:
        _serve()
    except FarmError as error:
        print(error)
