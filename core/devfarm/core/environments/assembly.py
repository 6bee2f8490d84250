"""An environment's whole story: lend what is there, build what is not, add what the plan needs."""

import asyncio
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from devfarm.core.environments.distributions import Distribution
from devfarm.core.environments.go import go_runtime
from devfarm.core.environments.manifests import Manifests
from devfarm.core.environments.names import check_names, node_name
from devfarm.core.environments.node import node_for
from devfarm.core.environments.node_packages import packages_in, read_node_modules
from devfarm.core.environments.python_packages import (
    USABLE_PYTEST,
    PythonPackages,
    python_for,
    read_virtual_environment,
)
from devfarm.core.environments.rust import rust_runtime
from devfarm.core.environments.workshop import Workshop
from devfarm.core.errors import CannotRunError
from devfarm.core.probes.runtime import Runtime, own_python, own_runtime, venv_runtime


class Assembly:
    def __init__(self, shop: Workshop) -> None:
        self._shop, self._wanted, self._manifests = shop, shop.wanted, shop.manifests
        self._python: PythonPackages | None = None
        self._node_modules = Runtime()

    async def runtime(self) -> Runtime:
        check_names(self._wanted.packages)
        await self._find_node()
        compiled = await go_runtime(self._shop) + await rust_runtime(self._shop)
        await self._lend(self._wanted.virtual_environment, self._wanted.node_modules)
        if unmet := await asyncio.to_thread(self._unmet_manifests):
            if self._wanted.may_install:
                await self._build(unmet)
            else:
                self._shop.prepared.unmet_manifests.extend(unmet)
        await self._add_python_packages()
        await self._add_node_packages()
        if self._shop.sources:
            self._shop.prepared.description = f"packages from {', '.join(self._shop.sources)}"
        python = await self._shop.virtual_environment(self._python) if self._python else None
        base = (
            venv_runtime(python, self._python.python) if python and self._python else own_runtime()
        )
        return base + self._node_modules + self._shop.tools + compiled

    async def _find_node(self) -> None:
        wanted = self._wanted
        installs = wanted.may_install and (
            wanted.packages.node or self._manifests.needs_node_modules
        )
        languages = [*wanted.languages, *["javascript"] * bool(installs)]
        if node := await asyncio.to_thread(node_for, languages):
            self._shop.node = node
            self._shop.tools += node.runtime(await self._shop.written(node, node.write_links))

    async def _lend(self, venv: str, node_modules: str) -> None:
        self._shop.sources += filter(None, [venv, node_modules])
        if venv:
            await self._take_python(Path(venv))
        if node_modules:
            if not Path(node_modules).is_dir():
                raise CannotRunError(f"{node_modules} is gone; install its packages again")
            own = self._manifests.node_projects
            found = await asyncio.to_thread(read_node_modules, Path(node_modules), own)
            self._take_node_modules(await self._shop.written(found, found.write))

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
        if wanted.setup_command and (
            unmet or not (wanted.virtual_environment or wanted.node_modules)
        ):
            return ["devfarm.toml"]
        return unmet

    async def _build(self, unmet: list[str]) -> None:
        manifests, setup = self._manifests, self._wanted.setup_command
        bare = PythonPackages(await asyncio.to_thread(python_for, manifests.python_versions), {})

        async def fill(entry: Path) -> None:
            async with self._shop.installer(entry, bare) as installer:
                await asyncio.to_thread(manifests.write_tree, installer.tree)
                for what, command in _commands(manifests, unmet, setup).items():
                    await installer.run(what, command)
                python = await asyncio.to_thread(installer.python_packages, manifests)
                await asyncio.to_thread(bare.under(python).write, entry / "venv")
                node = await asyncio.to_thread(installer.node_packages, manifests)
                await asyncio.to_thread(node.write, entry)

        files = await asyncio.to_thread(manifests.deciding_files, setup)
        built = await self._shop.held((unmet, setup, files, bare, self._shop.node), fill)
        self._shop.sources += unmet
        if not self._wanted.virtual_environment:
            await self._take_python(built / "venv")
        if not self._wanted.node_modules and packages_in(built):
            self._take_node_modules(built)
        kept = built / "packages"
        self._shop.tools += Runtime((kept / "bin",), (kept,), {"DEVFARM_PACKAGES": str(kept)})

    async def _add_python_packages(self) -> None:
        wanted = self._wanted.packages.python
        if not wanted and not self._python:
            return
        present = self._python or PythonPackages(own_python(), {}).with_pytest()
        lacking = present.lacking([*wanted, *USABLE_PYTEST])
        if not lacking or not self._wanted.may_install:
            self._shop.prepared.lacking.python.extend(lacking)
            return

        async def fill(entry: Path) -> None:
            async with self._shop.installer(entry, present) as installer:
                command = ["pip", "install", "--only-binary=:all:", "--", *lacking]
                await installer.run(", ".join(lacking), shlex.join(command))
                added = await asyncio.to_thread(installer.python_packages, self._manifests)
                await asyncio.to_thread(PythonPackages(present.python, added).write, entry / "venv")

        venv = await self._shop.held((lacking, present), fill) / "venv"
        added = await asyncio.to_thread(read_virtual_environment, venv, self._manifests)
        self._python = present.under(added.distributions)
        self._shop.sources.append(f"the plan ({', '.join(lacking)})")

    async def _add_node_packages(self) -> None:
        present = {*self._node_modules.node_modules, *self._manifests.node_projects}
        lacking = [each for each in self._wanted.packages.node if node_name(each) not in present]
        if not lacking or not self._wanted.may_install:
            self._shop.prepared.lacking.node.extend(lacking)
            return

        async def fill(entry: Path) -> None:
            async with self._shop.installer(entry) as installer:
                # A dependency in a git repository would be built, scripts or not.
                command = ["npm", "install", "--prefix=.", "--ignore-scripts", "--git=/bin/false"]
                await installer.run(", ".join(lacking), shlex.join([*command, "--", *lacking]))
                added = await asyncio.to_thread(installer.node_packages, self._manifests)
                await asyncio.to_thread(added.write, entry)

        root = await self._shop.held(
            (lacking, self._shop.node, self._manifests.node_projects), fill
        )
        added = packages_in(root)
        self._node_modules += Runtime((root / "node_modules/.bin",), (root,), node_modules=added)
        self._shop.sources.append(f"the plan ({', '.join(lacking)})")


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
