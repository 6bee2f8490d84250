import argparse
import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

import grpc
from prometheus_client import REGISTRY

from devfarm.core.home import home
from devfarm.core.rpc import serving
from devfarm.core.settings import load_settings
from devfarm.core.trees.cache import TreeCache
from devfarm.reconciler.api.backlog import Backlog
from devfarm.reconciler.api.improvements import ImprovementService
from devfarm.reconciler.api.runs import RunService
from devfarm.reconciler.loop.controller import Controller
from devfarm.reconciler.loop.driver import Facilities
from devfarm.reconciler.steps.layers import NAMES, RUN_LAYERS, Layers
from devfarm.reconciler.store.database import PATIENCE_SECONDS, open_database
from devfarm.reconciler.store.dialects import dialect_for
from devfarm.reconciler.store.leases import Leases
from devfarm.reconciler.store.runs import Store
from devfarm.reconciler.store.trees import TreeStore
from devfarm.v1.improvements_pb2_grpc import add_ImprovementServiceServicer_to_server
from devfarm.v1.runs_pb2_grpc import add_RunServiceServicer_to_server


@asynccontextmanager
async def services(
    server: grpc.aio.Server, options: argparse.Namespace
) -> AsyncIterator[list[str]]:
    settings = await asyncio.to_thread(load_settings)
    # Someone is waiting for a supervised one to start.
    patience = PATIENCE_SECONDS if options.supervised else settings.outage_seconds
    addresses = {layer: getattr(options, name) for layer, name in NAMES.items()}
    async with (
        open_database(await asyncio.to_thread(dialect_for, settings), patience) as database,
        aclosing(Layers(addresses, settings.lease_seconds, settings.tls_dir)) as layers,
    ):
        leases = Leases(
            database, options.identity, settings.lease_seconds, own_only=options.own_runs_only
        )
        trees = TreeStore(database, TreeCache(home() / "cache" / "reconciler"))
        farm = Facilities(settings, Store(leases), trees, layers)
        controller = Controller(farm)
        REGISTRY.register(Backlog(farm.store))
        add_RunServiceServicer_to_server(RunService(farm, controller), server)
        add_ImprovementServiceServicer_to_server(ImprovementService(farm, controller), server)
        async with controller.running():
            yield ["devfarm.v1.RunService", "devfarm.v1.ImprovementService"]


if __name__ == "__main__":
    parser = serving.options_parser("reconciler")
    for name in NAMES.values():
        parser.add_argument(
            f"--{name}",
            action="append",
            default=[],
            required=name in RUN_LAYERS.values(),
            metavar="ADDRESS",
            help="once for each replica, or dns:///NAME:PORT for all that NAME resolves to",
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
