"""The life of a server process: listen, report health, and stop gracefully."""

import argparse
import asyncio
import os
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from devfarm.core.errors import CannotRunError, FarmError, InputError
from devfarm.core.rpc import metrics, transport, wire
from devfarm.core.rpc.guard import Guard
from devfarm.core.rpc.identity import Identity
from devfarm.core.rpc.logs import start_logging
from devfarm.core.settings import load_settings

GRACE_SECONDS = 2

# Adds a process's services to the server, yields their full names, and cleans up after them.
Services = Callable[[grpc.aio.Server, argparse.Namespace], AbstractAsyncContextManager[list[str]]]


def options_parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"devfarm serve {name}")
    parser.add_argument(
        "--listen", required=True, help="unix:PATH or HOST:PORT; beyond loopback, only with TLS"
    )
    parser.add_argument("--metrics-port", type=int, help="Prometheus metrics, in plaintext")
    parser.add_argument("--health-port", type=int, help="gRPC health alone, in plaintext")
    # A child of the gateway: its first line of output is the address or the reason that it
    # cannot start, and it stops when its standard input closes.
    parser.add_argument("--supervised", action="store_true", help=argparse.SUPPRESS)
    return parser


def main(parser: argparse.ArgumentParser, services: Services) -> None:
    options = parser.parse_args()
    name = parser.prog.split()[-1]
    start_logging(name)
    os.umask(0o077)
    try:
        with suppress(asyncio.CancelledError):
            asyncio.run(_serve(name, options, services))
    except (FarmError, OSError) as error:
        print(error, file=sys.stdout if options.supervised else sys.stderr, flush=True)
        sys.exit(2 if isinstance(error, InputError) else 4)


async def _serve(process: str, options: argparse.Namespace, services: Services) -> None:
    credentials = transport.credentials_for(options.listen, load_settings().tls_dir)
    if credentials and credentials.holder != Identity("process", process):
        raise InputError(
            f"{credentials.folder} is for {credentials.holder}; give {process} its own"
        )
    _cancel_when_told_to_stop(options.supervised)
    guard = Guard(process, has_tls=bool(credentials))
    server = grpc.aio.server(interceptors=[guard], options=wire.SERVER_OPTIONS)
    async with services(server, options) as names:
        status = health.aio.HealthServicer()
        reflection.enable_server_reflection(
            [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        for name in names:
            await status.set(name, health_pb2.HealthCheckResponse.SERVING)
        servers, host = [server], transport.host_of(options.listen) or "127.0.0.1"
        try:
            transport.listen(server, options.listen, credentials)
            if options.health_port:
                servers.append(grpc.aio.server(options=wire.SERVER_OPTIONS))
                servers[-1].add_insecure_port(transport.address_of(host, options.health_port))
            if options.metrics_port:
                metrics.serve_metrics(host, options.metrics_port, credentials)
        except (RuntimeError, OSError) as error:
            raise CannotRunError(f"cannot listen on {options.listen}: {error}") from error
        for each in servers:
            health_pb2_grpc.add_HealthServicer_to_server(status, each)
            await each.start()
        print(options.listen, flush=True)
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        await status.enter_graceful_shutdown()
        await asyncio.gather(*(each.stop(GRACE_SECONDS) for each in servers))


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
