"""An environment's whole story: lend what is there, build what is not, add what the plan needs."""

import asyncio
import os
import shlex
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from devfarm.core.environments.cache import Fill, FolderCache
from devfarm.core.environments.distributions import Distribution, own_distributions
from devfarm.core.environments.installer import Installer, open_installer
from devfarm.core.environments.manifests import Manifests
from devfarm.core.environments.names import check_names, node_name
from devfarm.core.environments.node import Node, node_for
from devfarm.core.environments.node_packages import packages_in, read_node_modules
from devfarm.core.environments.python_packages import (
    USABLE_PYTEST,
    PythonPackages,
    python_for,
    read_virtual_environment,
)
from devfarm.core.errors import CannotRunError
from devfarm.core.probes.runtime import PROBES, Runtime, own_python, own_runtime, venv_runtime
from devfarm.core.sandbox import Sandbox
from devfarm.core.trees import Trees
from devfarm.v1.environment_pb2 import Environment, PreparedEnvironment


class Assembly:
    """What it takes from the cache stays there until `stack` closes."""

    def __init__(
        self,
        stack: AsyncExitStack,
        cache: FolderCache,
        sandbox: Sandbox,
        tools: Runtime,
        trees: Trees,
        tree: str,
        wanted: Environment,
    ) -> None:
        self._stack, self._cache, self._sandbox = stack, cache, sandbox
        self._trees, self._tree, self._wanted = trees, tree, wanted
        self._manifests = Manifests(trees, tree)
        self._tools = tools
        self._node: Node | None = None
        self._python: PythonPackages | None = None
        self._node_modules = Runtime()
        self._sources: list[str] = []
        self.prepared = PreparedEnvironment()

    async def runtime(self) -> Runtime:
        check_names(self._wanted.packages)
        await self._find_node()
        await self._lend(self._wanted.virtual_environment, self._wanted.node_modules)
        if unmet := await asyncio.to_thread(self._unmet_manifests):
            if self._wanted.may_install:
                await self._build(unmet)
            else:
                self.prepared.unmet_manifests.extend(unmet)
        await self._add_python_packages()
        await self._add_node_packages()
        if self._sources:
            self.prepared.description = f"packages from {', '.join(self._sources)}"
        python = await self._written(self._python) if self._python else None
        base = (
            venv_runtime(python, self._python.python) if python and self._python else own_runtime()
        )
        return base + self._node_modules + self._tools

    async def _find_node(self) -> None:
        wanted = self._wanted
        installs = wanted.may_install and (
            wanted.packages.node or self._manifests.needs_node_modules
        )
        languages = [*wanted.languages, *["javascript"] * bool(installs)]
        if node := await asyncio.to_thread(node_for, languages):
            self._node = node
            self._tools += node.runtime(await self._held(node, _in_thread(node.write_links)))

    async def _lend(self, venv: str, node_modules: str) -> None:
        self._sources += filter(None, [venv, node_modules])
        if venv:
            await self._take_python(Path(venv))
        if node_modules:
            if not Path(node_modules).is_dir():
                raise CannotRunError(f"{node_modules} is gone; install its packages again")
            own = self._manifests.node_projects
            found = await asyncio.to_thread(read_node_modules, Path(node_modules), own)
            self._take_node_modules(await self._held(found, _in_thread(found.write)))

    async def _take_python(self, venv: Path) -> None:
        found = await asyncio.to_thread(read_virtual_environment, venv, self._manifests)
        own = {name: Distribution(v) for name, v in self._manifests.python_project.items()}
        self._python = await asyncio.to_thread(found.over(own).with_pytest)

    def _take_node_modules(self, root: Path) -> None:
        # A workspace is the candidate's own folder.
        workspaces = {
            name: Path(os.path.relpath(folder, Path("node_modules", name).parent))
            for name, folder in self._manifests.node_projects.items()
            if folder
        }
        programs = root / "node_modules/.bin"
        self._node_modules = Runtime(
            (programs,), (root,), node_modules=packages_in(root) | workspaces | {".bin": programs}
        )

    def _unmet_manifests(self) -> list[str]:
        wanted, manifests = self._wanted, self._manifests
        unmet = [] if wanted.virtual_environment else list(manifests.pip_arguments)
        unmet += ["package.json"] * (manifests.needs_node_modules and not wanted.node_modules)
        if wanted.setup_command and (unmet or not self._sources):
            return ["devfarm.toml"]
        return unmet

    async def _build(self, unmet: list[str]) -> None:
        manifests, setup = self._manifests, self._wanted.setup_command
        bare = PythonPackages(await asyncio.to_thread(python_for, manifests.python_versions), {})

        async def fill(entry: Path) -> None:
            async with self._installer(bare, entry) as installer:
                await asyncio.to_thread(self._trees.write_out, self._tree, installer.tree)
                for what, command in _commands(manifests, unmet, setup).items():
                    await installer.run(what, command)
                python = await asyncio.to_thread(installer.python_packages, manifests)
                await asyncio.to_thread(bare.under(python).write, entry / "venv")
                node = await asyncio.to_thread(installer.node_packages, manifests)
                await asyncio.to_thread(node.write, entry)

        files = await asyncio.to_thread(manifests.deciding_files, setup)
        built = await self._held((unmet, setup, files, bare, self._node), fill)
        self._sources += unmet
        if not self._wanted.virtual_environment:
            await self._take_python(built / "venv")
        if not self._wanted.node_modules and packages_in(built):
            self._take_node_modules(built)
        kept = built / "packages"
        self._tools += Runtime((kept / "bin",), (kept,), {"DEVFARM_PACKAGES": str(kept)})

    async def _add_python_packages(self) -> None:
        wanted = self._wanted.packages.python
        if not wanted and not self._python:
            return
        present = self._python or PythonPackages(own_python(), {}).with_pytest()
        lacking = present.lacking([*wanted, *USABLE_PYTEST])
        if not lacking or not self._wanted.may_install:
            self.prepared.lacking.python.extend(lacking)
            return

        async def fill(entry: Path) -> None:
            async with self._installer(present, entry) as installer:
                command = ["pip", "install", "--only-binary=:all:", "--", *lacking]
                await installer.run(", ".join(lacking), shlex.join(command))
                added = await asyncio.to_thread(installer.python_packages, self._manifests)
                await asyncio.to_thread(PythonPackages(present.python, added).write, entry / "venv")

        venv = await self._held((lacking, present), fill) / "venv"
        added = await asyncio.to_thread(read_virtual_environment, venv, self._manifests)
        self._python = present.under(added.distributions)
        self._sources.append(f"the plan ({', '.join(lacking)})")

    async def _add_node_packages(self) -> None:
        present = {*self._node_modules.node_modules, *self._manifests.node_projects}
        lacking = [each for each in self._wanted.packages.node if node_name(each) not in present]
        if not lacking or not self._wanted.may_install:
            self.prepared.lacking.node.extend(lacking)
            return

        async def fill(entry: Path) -> None:
            async with self._installer(PythonPackages(own_python(), {}), entry) as installer:
                # A dependency in a git repository would be built, scripts or not.
                command = ["npm", "install", "--prefix=.", "--ignore-scripts", "--git=/bin/false"]
                await installer.run(", ".join(lacking), shlex.join([*command, "--", *lacking]))
                added = await asyncio.to_thread(installer.node_packages, self._manifests)
                await asyncio.to_thread(added.write, entry)

        root = await self._held((lacking, self._node, self._manifests.node_projects), fill)
        added = packages_in(root)
        self._node_modules += Runtime((root / "node_modules/.bin",), (root,), node_modules=added)
        self._sources.append(f"the plan ({', '.join(lacking)})")

    @asynccontextmanager
    async def _installer(self, present: PythonPackages, entry: Path) -> AsyncIterator[Installer]:
        seen = await self._written(present.over(await asyncio.to_thread(own_distributions, "pip")))
        runtime = self._tools + venv_runtime(seen, present.python)
        async with open_installer(
            self._sandbox, runtime, present.python, self._node, seen, entry
        ) as installer:
            yield installer

    async def _written(self, packages: PythonPackages) -> Path:
        return await self._held((packages, PROBES), _in_thread(packages.write))

    async def _held(self, key: object, fill: Fill) -> Path:
        return await self._stack.enter_async_context(self._cache.held(key, fill))


def _commands(manifests: Manifests, unmet: Sequence[str], setup: str) -> dict[str, str]:
    if setup:
        return {"the packages of devfarm.toml's setup": setup}
    commands = {}
    if for_pip := [name for name in unmet if name in manifests.pip_arguments]:
        words = (word for name in for_pip for word in manifests.pip_arguments[name])
        commands[f"the packages of {', '.join(for_pip)}"] = shlex.join(["pip", "install", *words])
    if "package.json" in unmet:
        verb = "ci" if manifests.has_npm_lock else "install"
        commands["the packages of package.json"] = f"npm {verb} --include=dev"
    return commands


def _in_thread(write: Callable[[Path], None]) -> Fill:
    return lambda folder: asyncio.to_thread(write, folder)
