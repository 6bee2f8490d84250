"""What the parts of an environment are made with: a cache of folders, and an installer."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from devfarm.core.workbench.environments.cache import Fill, FolderCache
from devfarm.core.workbench.environments.distributions import own_distributions
from devfarm.core.workbench.environments.installer import Installer, open_installer
from devfarm.core.workbench.environments.manifests import Manifests
from devfarm.core.workbench.environments.node import Node
from devfarm.core.workbench.environments.python_packages import PythonPackages
from devfarm.core.workbench.runtime import VENV_FITTINGS, Runtime, own_python, venv_runtime
from devfarm.core.workbench.sandbox import Sandbox
from devfarm.v1.environment_pb2 import Environment, PreparedEnvironment


@dataclass
class Workshop:
    """What it takes from the cache stays there until `stack` closes."""

    stack: AsyncExitStack
    cache: FolderCache
    sandbox: Sandbox
    manifests: Manifests
    wanted: Environment
    may_lend: bool
    # The compilers and interpreters found so far. Installers get them too.
    tools: Runtime
    node: Node | None = None
    # The files that git ignores and the code needs, by their paths in the tree.
    generated: dict[str, Path] = field(default_factory=dict)
    # Where packages came from, for the user to read.
    sources: list[str] = field(default_factory=list)
    prepared: PreparedEnvironment = field(default_factory=PreparedEnvironment)

    async def held(self, key: object, fill: Fill) -> Path:
        return await self.stack.enter_async_context(self.cache.held(key, fill))

    async def written(self, key: object, write: Callable[[Path], None]) -> Path:
        return await self.held(key, lambda folder: asyncio.to_thread(write, folder))

    async def virtual_environment(self, packages: PythonPackages) -> Path:
        return await self.written((packages, VENV_FITTINGS), packages.write)

    @asynccontextmanager
    async def installer(
        self, entry: Path, present: PythonPackages | None = None
    ) -> AsyncIterator[Installer]:
        present = present or PythonPackages(own_python(), {})
        pip = await asyncio.to_thread(own_distributions, "pip")
        seen = await self.virtual_environment(present.over(pip))
        runtime = self.tools + venv_runtime(seen, present.python)
        async with open_installer(
            self.sandbox, runtime, present.python, self.node, seen, entry
        ) as installer:
            yield installer
