"""What Go and Rust share: finding the compiler, and lending or fetching downloaded packages."""

import asyncio
import functools
import os
import shutil
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from devfarm.core.errors import CannotRunError
from devfarm.core.programs import ensure_program
from devfarm.core.workbench.environments.files import Bounds, place
from devfarm.core.workbench.environments.installer import Installer
from devfarm.core.workbench.environments.workshop import Workshop
from devfarm.core.workbench.furnishing import copy_generated
from devfarm.core.workbench.sandbox.view import SYSTEM_PATH

# A compiler for each core of a large machine would pass the limits on memory and processes.
PARALLEL_BUILDS = min(4, os.cpu_count() or 1)
BUILD_BYTES = 8 << 30


def users_program(shop: Workshop, name: str) -> str | None:
    folders = [*map(str, shop.tools.programs), *os.get_exec_path()]
    return shutil.which(name, path=os.pathsep.join(folders))


def fetched_program(name: str, package: str, *, is_needed: bool) -> str | None:
    """A stray manifest must not stop work in another language on a machine that is offline."""
    return str(ensure_program(name, package)) if is_needed else _if_to_be_had(name, package)


@functools.cache
def _if_to_be_had(name: str, package: str) -> str | None:
    try:
        return str(ensure_program(name, package))
    except CannotRunError:
        return None


def has_c_compiler() -> bool:
    return bool(shutil.which("cc", path=SYSTEM_PATH))


@dataclass(frozen=True)
class Downloads:
    """The part of a tool's store that a project needs."""

    store: Path = Path()
    # Files and folders by their paths in the store, and when each last changed.
    paths: dict[str, int] = field(default_factory=dict)
    is_whole: bool = False

    @classmethod
    def of(cls, store: Path, paths: Iterable[Path], *, is_whole: bool) -> "Downloads":
        present = (path for path in sorted(paths) if path.exists())
        changed = {str(path.relative_to(store)): path.stat().st_mtime_ns for path in present}
        return cls(store, changed, is_whole)

    def write(self, root: Path) -> None:
        bounds = Bounds(self.store)
        for top in (self.store / path for path in self.paths):
            for path in (top, *top.rglob("*")):
                # A fork of the project, under another name, would hold its tests.
                if not path.name.endswith("_test.go") and bounds.file(str(path)):
                    place(str(path), str(root / path.relative_to(self.store)))


async def downloaded(
    shop: Workshop,
    manifests: Sequence[str],
    users: Callable[[], Downloads],
    fetch: Callable[[Installer], Awaitable[Downloads]],
) -> Path:
    """A store with the packages of these manifests, as far as they can be had."""
    lent = await asyncio.to_thread(users) if manifests and shop.may_lend else Downloads()
    wanted = shop.wanted
    if manifests and not lent.is_whole and wanted.may_install and not wanted.setup_command:

        async def fill(installer: Installer, entry: Path) -> None:
            await asyncio.to_thread(shop.manifests.write_tree, installer.tree)
            copy_generated(installer.tree, shop.generated)
            await asyncio.to_thread((await fetch(installer)).write, entry)

        shop.sources += manifests
        deciding = await asyncio.to_thread(shop.manifests.deciding_files)
        return await shop.built((manifests, deciding, shop.generated, shop.tools.identity), fill)
    # A part is the rule, since what only other platforms need is never downloaded.
    if lent.paths:
        shop.sources.append(str(lent.store))
    elif not lent.is_whole and not wanted.setup_command:
        shop.prepared.unmet_manifests.extend(manifests)
    return await shop.written(lent, lent.write)
