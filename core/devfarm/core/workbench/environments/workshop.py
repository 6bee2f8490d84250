"""What the parts of an environment are made with: a cache of folders, and an installer."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from devfarm.core.scratch import remove_folder
from devfarm.core.workbench.environments.cache import Fill, FolderCache
from devfarm.core.workbench.environments.distributions import own_distributions
from devfarm.core.workbench.environments.indexes import users_indexes
from devfarm.core.workbench.environments.installer import Installer
from devfarm.core.workbench.environments.manifests import Manifests
from devfarm.core.workbench.environments.node import Node
from devfarm.core.workbench.environments.python_packages import PythonPackages
from devfarm.core.workbench.runtime import VENV_FITTINGS, Runtime, own_python, venv_runtime
from devfarm.core.workbench.sandbox import Sandbox
from devfarm.v1.environment_pb2 import Environment, PreparedEnvironment

Build = Callable[[Installer, Path], Awaitable[None]]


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

    async def _held(self, key: object, fill: Fill) -> Path:
        return await self.stack.enter_async_context(self.cache.held(key, fill))

    async def written(self, key: object, write: Callable[[Path], None]) -> Path:
        return await self._held(key, lambda folder: asyncio.to_thread(write, folder))

    async def virtual_environment(self, packages: PythonPackages) -> Path:
        return await self.written((packages, VENV_FITTINGS), packages.write)

    async def built(self, key: object, build: Build, present: PythonPackages | None = None) -> Path:
        """Unless it is in the cache, `build` gets an installer and the folder to fill."""

        async def fill(entry: Path) -> None:
            packages = present or PythonPackages(own_python(), {})
            pip, python = await asyncio.to_thread(own_distributions, "pip"), packages.python
            seen = await self.virtual_environment(packages.over(pip))
            runtime = self.tools + venv_runtime(seen, python)
            indexes = await asyncio.to_thread(users_indexes, self.node)
            work = entry / "work"
            installer = Installer(self.sandbox, runtime, python, indexes, work, entry / "packages")
            try:
                installer.make_folders(seen)
                await build(installer, entry)
            finally:
                await asyncio.to_thread(remove_folder, work)

        return await self._held(key, fill)
