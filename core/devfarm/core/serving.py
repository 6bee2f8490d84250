"""The life of a server process: listen, report health, and stop gracefully."""

import argparse
import asyncio
import ipaddress
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import start_http_server

from devfarm.core import wire
from devfarm.core.errors import CannotRunError, FarmError, InputError
from devfarm.core.guard import Guard

GRACE_SECONDS = 2

# Adds a process's services to the server, yields their full names, and cleans up after them.
Services = Callable[[grpc.aio.Server, argparse.Namespace], AbstractAsyncContextManager[list[str]]]


def options_parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"devfarm serve {name}")
    parser.add_argument("--listen", required=True, help="unix:PATH, or HOST:PORT on loopback")
    parser.add_argument("--metrics-port", type=int, help="serve Prometheus metrics on loopback")
    # A child of the gateway: its first line of output is the address or the reason that it
    # cannot start, and it stops when its standard input closes.
    parser.add_argument("--supervised", action="store_true", help=argparse.SUPPRESS)
    return parser


def main(parser: argparse.ArgumentParser, services: Services) -> None:
    options = parser.parse_args()
    name = parser.prog.split()[-1]
    logging.basicConfig(format=f"%(asctime)s {name} %(levelname)s %(message)s")
    logging.getLogger("devfarm").setLevel(logging.INFO)
    os.umask(0o077)
    try:
        with suppress(asyncio.CancelledError):
            asyncio.run(_serve(options, services))
    except (FarmError, OSError) as error:
        print(error, file=sys.stdout if options.supervised else sys.stderr, flush=True)
        sys.exit(2 if isinstance(error, InputError) else 4)


async def _serve(options: argparse.Namespace, services: Services) -> None:
    _refuse_open_address(options.listen)
    _cancel_when_told_to_stop(options.supervised)
    server = grpc.aio.server(interceptors=[Guard()], options=wire.SERVER_OPTIONS)
    async with services(server, options) as names:
        status = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(status, server)
        reflection.enable_server_reflection(
            [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        for name in names:
            await status.set(name, health_pb2.HealthCheckResponse.SERVING)
        try:
            if options.metrics_port:
                start_http_server(options.metrics_port, "127.0.0.1")
            server.add_insecure_port(options.listen)
        except (RuntimeError, OSError) as error:
            raise CannotRunError(f"cannot listen on {options.listen}: {error}") from error
        await server.start()
        print(options.listen, flush=True)
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        await status.enter_graceful_shutdown()
        await server.stop(GRACE_SECONDS)


def _refuse_open_address(address: str) -> None:
    host = address.rpartition(":")[0].strip("[]")
    if address.startswith("unix:") or host == "localhost":
        return
    try:
        is_loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = False
    if not is_loopback:
        raise InputError(f"will not serve {address} without TLS; use unix:PATH or 127.0.0.1:PORT")


def _cancel_when_told_to_stop(supervised: bool) -> None:
    """By cancelling, so that a process that is still waiting to start stops too."""
    loop, serving = asyncio.get_running_loop(), asyncio.current_task()

    def stop() -> None:
        if serving and not serving.cancelling():
            serving.cancel()

    def on_input() -> None:
        if not os.read(0, 4096):
            loop.remove_reader(0)
            stop()

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop)
    if supervised:
        # The pipe closes however the parent ends, so no child outlives it.
        loop.add_reader(0, on_input)
