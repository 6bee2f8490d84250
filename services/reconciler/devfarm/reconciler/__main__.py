import argparse
import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import grpc

from devfarm.core import serving
from devfarm.core.settings import home, load_settings
from devfarm.core.tree_cache import TreeCache
from devfarm.reconciler.controller import Controller
from devfarm.reconciler.database import Database
from devfarm.reconciler.layers import NAMES, Layers
from devfarm.reconciler.service import RunService
from devfarm.reconciler.store import Store
from devfarm.v1 import runs_pb2, runs_pb2_grpc


@asynccontextmanager
async def services(
    server: grpc.aio.Server, options: argparse.Namespace
) -> AsyncIterator[list[str]]:
    settings = load_settings()
    database = Database(home() / "store" / "devfarm.db")
    store = Store(database, options.identity, settings.lease_seconds)
    cache = TreeCache(home() / "cache" / "reconciler")
    layers = Layers(
        {layer: getattr(options, name) for layer, name in NAMES.items()}, settings.lease_seconds
    )
    controller = Controller(store, cache, layers, settings, own_only=options.own_runs_only)
    runs_pb2_grpc.add_RunServiceServicer_to_server(
        RunService(store, cache, layers, controller), server
    )
    loop = asyncio.create_task(controller.resync_forever())
    try:
        yield [runs_pb2.DESCRIPTOR.services_by_name["RunService"].full_name]
    finally:
        loop.cancel()
        with suppress(asyncio.CancelledError):
            await loop
        await layers.close()
        database.close()


if __name__ == "__main__":
    parser = serving.options_parser("reconciler")
    for name in NAMES.values():
        parser.add_argument(
            f"--{name}",
            action="append",
            required=True,
            metavar="ADDRESS",
            help="once for each replica",
        )
    parser.add_argument(
        "--identity",
        default=secrets.token_hex(8),
        help="restarted under the same one, it takes its runs back at once",
    )
    parser.add_argument(
        "--own-runs-only", action="store_true", help="leave other runs in the store alone"
    )
    serving.main(parser, services)
