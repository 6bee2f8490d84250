"""What every layer serves beside its own work: trees, readiness and heartbeats."""

import argparse
import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Protocol, TypeVar

import grpc

from devfarm.core.errors import InputError
from devfarm.core.models import Model, open_model
from devfarm.core.paths import is_inside_tree
from devfarm.core.rpc import serving
from devfarm.core.rpc.guard import Context
from devfarm.core.settings import home, load_settings
from devfarm.core.trees.cache import TreeCache
from devfarm.core.workbench.bench import Workbench
from devfarm.core.workbench.environments.assembly import Assembly
from devfarm.core.workbench.environments.cache import FolderCache
from devfarm.core.workbench.environments.manifests import Manifests
from devfarm.core.workbench.environments.toolchains import toolchains_runtime
from devfarm.core.workbench.environments.workshop import Workshop
from devfarm.core.workbench.runtime import Runtime
from devfarm.core.workbench.sandbox import Limits, Sandbox, open_sandbox
from devfarm.core.workbench.sandbox.counting import CountingSandbox
from devfarm.v1 import layer_pb2, layer_pb2_grpc
from devfarm.v1.environment_pb2 import Environment, PreparedEnvironment

HEARTBEAT_SECONDS = 1.0


class NamesTree(Protocol):
    tree_id: str

    @property
    def environment(self) -> Environment: ...


Request = TypeVar("Request", bound=NamesTree)
Response = TypeVar("Response")
Result = TypeVar("Result")


class Layer(layer_pb2_grpc.LayerServiceServicer):
    def __init__(self, name: str, *, runs_code: bool, is_local: bool) -> None:
        self.settings = load_settings()
        self.trees = TreeCache(home() / "cache" / name)
        self._environments = FolderCache(home() / "cache" / f"{name}-environments")
        self._runs_code = runs_code
        self._is_local = is_local
        self._sandbox: Sandbox | None = None

    def model(self, name: str) -> Model:
        # Read afresh, so that a key added while the farm is up is found.
        return open_model(name, load_settings())

    async def sandbox(self) -> Sandbox:
        self._sandbox = self._sandbox or CountingSandbox(await open_sandbox(self.settings.sandbox))
        return self._sandbox

    async def at_workbench(
        self, work: Callable[[Workbench, Request], Awaitable[Result]], request: Request
    ) -> Result:
        """Does the work with the request's tree, its packages and the sandbox at hand."""
        limits = Limits(
            seconds=self.settings.check_seconds, memory_bytes=self.settings.check_memory_mib << 20
        )
        with self.trees.open(request.tree_id) as trees:
            async with self._environment(request) as (runtime, prepared):
                bench = Workbench(
                    await self.sandbox(),
                    runtime,
                    trees,
                    limits,
                    request.tree_id,
                    prepared.unmet_manifests,
                )
                return await work(bench, request)

    async def prepare_environment(self, request: NamesTree) -> PreparedEnvironment:
        async with self._environment(request) as (_, prepared):
            return prepared

    @asynccontextmanager
    async def _environment(
        self, request: NamesTree
    ) -> AsyncIterator[tuple[Runtime, PreparedEnvironment]]:
        wanted = request.environment
        loans = [*wanted.more_node_modules, *wanted.generated_files]
        if (wanted.virtual_environment or wanted.node_modules or loans) and not self._is_local:
            raise InputError(
                "this farm lends none of its own folders; let it build the packages: --install"
            )
        if outside := [loan.path for loan in loans if not is_inside_tree(loan.path)]:
            raise InputError(f"{outside[0]!r} cannot be lent, since it is no path in the tree")
        if wanted.may_install and not wanted.tree_id:
            raise InputError("an environment that may be installed must name its own tree")
        tools = toolchains_runtime(self.settings.toolchains)
        tree = wanted.tree_id or request.tree_id
        async with AsyncExitStack() as stack:
            trees = stack.enter_context(self.trees.open(tree))
            shop = Workshop(
                stack,
                self._environments,
                await self.sandbox(),
                await asyncio.to_thread(Manifests, trees, tree),
                wanted,
                may_lend=self._is_local,
                tools=tools,
            )
            assembly = await asyncio.to_thread(Assembly, shop)
            yield await assembly.runtime(), shop.prepared

    async def PutTree(
        self, request_iterator: AsyncIterator[layer_pb2.PutTreeRequest], context: Context
    ) -> layer_pb2.PutTreeResponse:
        await self.trees.receive(request.chunk async for request in request_iterator)
        return layer_pb2.PutTreeResponse()

    async def CheckReadiness(
        self, request: layer_pb2.CheckReadinessRequest, context: Context
    ) -> layer_pb2.CheckReadinessResponse:
        sandbox = (await self.sandbox()).name if self._runs_code else ""
        if request.callee:
            await self.model(request.callee).check()
        return layer_pb2.CheckReadinessResponse(sandbox=sandbox)


async def with_heartbeats(
    response: Callable[..., Response],
    work: Coroutine[Any, Any, object],
    progress: Callable[[], str] = str,
) -> AsyncIterator[Response]:
    """Heartbeats until the work is done, then its result. If the caller leaves, the work stops."""
    task = asyncio.create_task(work)
    try:
        while not (await asyncio.wait([task], timeout=HEARTBEAT_SECONDS))[0]:
            yield response(heartbeat=layer_pb2.Heartbeat(progress=progress()))
        yield response(result=task.result())
    finally:
        if task.cancel():
            with suppress(asyncio.CancelledError):
                await task


def serve_layer(
    name: str, add_service: Callable[[Layer, grpc.aio.Server], object], *, runs_code: bool
) -> None:
    @asynccontextmanager
    async def services(
        server: grpc.aio.Server, options: argparse.Namespace
    ) -> AsyncIterator[list[str]]:
        layer = Layer(name, runs_code=runs_code, is_local=options.supervised)
        layer_pb2_grpc.add_LayerServiceServicer_to_server(layer, server)
        add_service(layer, server)
        yield ["devfarm.v1.LayerService", f"devfarm.v1.{name.title()}Service"]

    serving.main(serving.options_parser(name), services)
