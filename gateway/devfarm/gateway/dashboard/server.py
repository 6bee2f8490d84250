"""Serves the dashboard on loopback until it is interrupted."""

import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path

import uvicorn

from devfarm.core.errors import InputError
from devfarm.core.settings import load_settings
from devfarm.gateway.dashboard.app import make_app
from devfarm.gateway.operations.farms import keep_up
from devfarm.gateway.operations.spec_files import root_of
from devfarm.gateway.views.terminal import note, say

# Not "localhost": that may mean ::1, where another program could be listening for the token.
_ADDRESS = "127.0.0.1"
_STOP_SECONDS = 5


def serve(port: int, folder: Path) -> None:
    settings = load_settings()
    # Runs can be read from any folder, but one that was named must be a repository.
    if folder != Path():
        root_of(folder)
    with _listener(port) as listener, suppress(KeyboardInterrupt):
        if keep_up(settings):
            note("Started a farm, so that runs outlive the dashboard; `devfarm down` stops it.")
        token = secrets.token_urlsafe(32)
        server: uvicorn.Server = uvicorn.Server(
            uvicorn.Config(
                make_app(token, folder, is_stopping=lambda: server.should_exit),
                log_level="warning",
                lifespan="off",
                ws="none",
                proxy_headers=False,
                timeout_graceful_shutdown=_STOP_SECONDS,
            )
        )
        note("Open this link, and keep it to yourself. Ctrl-C stops the dashboard.")
        say(f"http://{_ADDRESS}:{listener.getsockname()[1]}/#token={token}")
        server.run([listener])


def _listener(port: int) -> socket.socket:
    try:
        return socket.create_server((_ADDRESS, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"cannot use port {port} ({cause}); choose another with --port") from error
