"""Imports once what a farm's processes share, and forks each of them.

It is a new program with a bare environment, and is told of nothing but names and addresses. So a
process that it forks has no spec and no key in its memory.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import signal
import socket
import sys
from contextlib import suppress
from typing import Any

_MESSAGE_BYTES = 1 << 20
_OF_EVERY_PROCESS = ("devfarm.core.rpc.serving", "devfarm.core.trees.cache")
_OF_EVERY_LAYER = (
    *("devfarm.core.layer", "devfarm.core.templates", "devfarm.core.models.ollama_chat"),
    *("devfarm.core.workbench.probes.commands", "devfarm.core.workbench.probes.examples"),
    *("devfarm.core.spec", "pathspec", "httpcore"),
)


def _fork_on_request(gateway: socket.socket) -> tuple[dict[str, Any], socket.socket] | None:
    """Returns in each child with its orders, and in the launcher when all have ended."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # httpx would load its own command line, and with it click, rich and pygments.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    _import(_OF_EVERY_PROCESS)
    while (received := socket.recv_fds(gateway, _MESSAGE_BYTES, 4))[0]:
        orders, (*streams, line) = json.loads(received[0]), received[1]
        os.dup2(streams[-1], sys.stderr.fileno())
        _import(() if orders["name"] == "reconciler" else _OF_EVERY_LAYER)
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            gateway.detach()
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
                os.close(stream)
            os.set_inheritable(line, False)
            return orders, socket.socket(fileno=line)
        for descriptor in received[1]:
            os.close(descriptor)
    with suppress(ChildProcessError):
        os.wait()
    return None


def _import(modules: tuple[str, ...]) -> None:
    for module in modules:
        importlib.import_module(module)
    # The collector would otherwise write to these pages, and each child would get its own copy.
    gc.freeze()


def _become(orders: dict[str, Any], line: socket.socket) -> None:
    from devfarm.core.settings import take_settings_from

    module = f"devfarm.{orders['name']}"
    # Without it, the title would be written over the environment that `ps e` shows.
    os.environ["SPT_NOENV"] = "1"
    importlib.import_module("setproctitle").setproctitle(module)
    os.environ.update(orders["environment"])
    sys.argv[1:] = orders["arguments"]
    take_settings_from(line)
    runpy.run_module(module, run_name="__main__")


if __name__ == "__main__":
    # Registered first, so it runs last: the command need not wait while modules are torn down.
    atexit.register(lambda: os._exit(0))
    if child := _fork_on_request(socket.socket(fileno=0)):
        _become(*child)
