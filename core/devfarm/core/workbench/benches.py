"""Sets up a workbench for each request: its tree, its packages and the sandbox."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Protocol, TypeVar

from prometheus_client import Counter

from devfarm.core.errors import FarmError, InputError
from devfarm.core.paths import is_inside_tree
from devfarm.core.settings import Settings
from devfarm.core.trees.cache import TreeCache
from devfarm.core.workbench.bench import Workbench
from devfarm.core.workbench.environments.assembly import Assembly
from devfarm.core.workbench.environments.cache import FolderCache
from devfarm.core.workbench.environments.manifests import Manifests
from devfarm.core.workbench.environments.toolchains import toolchains_runtime
from devfarm.core.workbench.environments.workshop import Workshop
from devfarm.core.workbench.sandbox import Finished, Job, Limit, Limits, Sandbox, open_sandbox
from devfarm.v1.environment_pb2 import Environment, PreparedEnvironment

_KILLS = Counter("devfarm_sandbox_kills", "Jobs that were ended at a limit.", ["limit"])


class NamesTree(Protocol):
    tree_id: str

    @property
    def environment(self) -> Environment: ...


Request = TypeVar("Request", bound=NamesTree)
Result = TypeVar("Result")


class Benches:
    def __init__(
        self, settings: Settings, trees: TreeCache, cache: Path, *, may_lend: bool
    ) -> None:
        self._settings, self._trees, self._may_lend = settings, trees, may_lend
        self._environments = FolderCache(cache)
        self._sandbox: Sandbox | None = None
        self._opening = asyncio.Lock()

    async def sandbox(self) -> Sandbox:
        async with self._opening:
            if not self._sandbox:
                self._sandbox = _CountingSandbox(await open_sandbox(self._settings.sandbox))
        return self._sandbox

    async def warm_up(self) -> None:
        """What goes wrong here is met again, and told, by the first request."""
        with suppress(FarmError, OSError):
            await self.sandbox()

    async def run(
        self, work: Callable[[Workbench, Request], Awaitable[Result]], request: Request
    ) -> Result:
        async with AsyncExitStack() as stack:
            bench, _ = await self._set_up(stack, request)
            return await work(bench, request)

    async def prepare_environment(self, request: NamesTree) -> PreparedEnvironment:
        async with AsyncExitStack() as stack:
            _, prepared = await self._set_up(stack, request)
            return prepared

    async def _set_up(
        self, stack: AsyncExitStack, request: NamesTree
    ) -> tuple[Workbench, PreparedEnvironment]:
        base, wanted, settings = request.tree_id, request.environment, self._settings
        source = trees = await stack.enter_async_context(self._trees.opened(base))
        loans = [*wanted.more_node_modules, *wanted.generated_files]
        if (wanted.virtual_environment or wanted.node_modules or loans) and not self._may_lend:
            raise InputError(
                "this farm lends none of its own folders; let it build the packages: --install"
            )
        if outside := [loan.path for loan in loans if not is_inside_tree(loan.path)]:
            raise InputError(f"{outside[0]!r} cannot be lent, since it is no path in the tree")
        if wanted.may_install and not wanted.tree_id:
            raise InputError("an environment that may be installed must name its own tree")
        tools = await asyncio.to_thread(toolchains_runtime, settings.toolchains)
        if (tree := wanted.tree_id or base) != base:
            source = await stack.enter_async_context(self._trees.opened(tree))
        sandbox, manifests = await self.sandbox(), await asyncio.to_thread(Manifests, source, tree)
        shop = Workshop(
            stack, self._environments, sandbox, manifests, wanted, self._may_lend, tools
        )
        runtime = await (await asyncio.to_thread(Assembly, shop)).runtime()
        limits = Limits(
            seconds=settings.check_seconds, memory_bytes=settings.check_memory_mib << 20
        )
        unmet = shop.prepared.unmet_manifests
        return Workbench(sandbox, runtime, trees, limits, base, unmet), shop.prepared


class _CountingSandbox:
    def __init__(self, sandbox: Sandbox) -> None:
        self.name = sandbox.name
        self._sandbox = sandbox
        self._kills = {limit: _KILLS.labels(limit.value) for limit in Limit}

    async def run(self, job: Job) -> Finished:
        finished = await self._sandbox.run(job)
        if finished.exceeded:
            self._kills[finished.exceeded].inc()
        return finished
