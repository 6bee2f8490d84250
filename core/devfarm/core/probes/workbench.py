"""A sandbox, a runtime and a repository of trees, ready to run things on fresh checkouts."""

import asyncio
import os
import re
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from devfarm.core.probes.runtime import Runtime
from devfarm.core.probes.scripts import write_scripts
from devfarm.core.sandbox import Finished, Job, Limits, Sandbox
from devfarm.core.scratch import remove_folder, scratch_folder
from devfarm.core.trees import Trees

_MOST_NOTE_BYTES = 16 << 20


@dataclass(frozen=True)
class Workbench:
    sandbox: Sandbox
    runtime: Runtime
    trees: Trees
    limits: Limits
    # The Python files whose lines to watch, and the lines that have run so far.
    watched: Sequence[str] = ()
    reached: set[tuple[str, int]] = field(default_factory=set)

    def allowing(self, seconds: float) -> "Workbench":
        return replace(self, limits=replace(self.limits, seconds=seconds))

    def watching(self, paths: Sequence[str]) -> "Workbench":
        return replace(self, watched=paths, reached=set())

    @asynccontextmanager
    async def checkout(self, tree: str) -> AsyncIterator["Checkout"]:
        """Plain files with no .git, so git never runs where the code under test has written."""
        with scratch_folder() as folder:
            checkout = Checkout(self, folder / "tree", folder / "notes", folder / "scripts")
            await asyncio.to_thread(self.trees.write_out, tree, checkout.folder)
            if self.runtime.node_modules:
                await asyncio.to_thread(
                    _link, checkout.folder / "node_modules", self.runtime.node_modules
                )
            for variable, start in self.runtime.caches.items():
                await asyncio.to_thread(_mirror, start, checkout.caches[variable])
            pyproject = await asyncio.to_thread(self.trees.text, tree, "pyproject.toml")
            write_scripts(pyproject, checkout.scripts)
            checkout.notes.mkdir()
            watched = "\0".join(str(checkout.folder / path) for path in self.watched)
            (checkout.notes / "watched").write_bytes(os.fsencode(watched))
            # Held open, so that it is this file that is read and not a link put in its place.
            with (checkout.notes / "reached").open("w+b") as reached:
                yield checkout
                notes = re.findall(rb"^(\d{1,9}):(\d{1,9})$", reached.read(_MOST_NOTE_BYTES), re.M)
            self.reached.update(
                (self.watched[int(file)], int(line))
                for file, line in notes
                if int(file) < len(self.watched)
            )


def _link(folder: Path, targets: Mapping[str, Path]) -> None:
    """A folder of links and not one link, since tools keep their caches in it."""
    if folder.is_symlink() or folder.is_file():
        folder.unlink()
    remove_folder(folder)
    for name, target in targets.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target)


def _mirror(start: Path, folder: Path) -> None:
    """Folders of its own, and links to files that stay read-only: no job can spoil them."""
    folder.mkdir()
    for entry in os.scandir(start):
        if entry.name == "git":  # Cargo's clones, in which git follows no link
            shutil.copytree(entry.path, folder / entry.name, symlinks=True)
        elif entry.is_dir(follow_symlinks=False):
            _mirror(Path(entry.path), folder / entry.name)
        else:
            os.symlink(entry.path, f"{folder}/{entry.name}")  # noqa: PTH211


@dataclass(frozen=True)
class Checkout:
    bench: Workbench
    folder: Path
    notes: Path
    scripts: Path

    @property
    def caches(self) -> dict[str, Path]:
        return {name: self.folder.with_name(name.lower()) for name in self.bench.runtime.caches}

    async def run_probe(self, module: str, orders: bytes) -> Finished:
        # Isolated, so that nothing in the tree runs before the probe has started.
        return await self.run(["python", "-I", "-B", "-m", f"devfarm_probe.{module}"], orders)

    async def run_shell(self, command: str) -> Finished:
        return await self.run(["sh", "-c", f"exec 2>&1\n{command}"])

    async def run(self, argv: Sequence[str], stdin: bytes = b"") -> Finished:
        source = self.folder / "src"
        limits, room = self.bench.limits, self.bench.runtime.build_bytes
        environment = {
            **self.bench.runtime.variables,
            **{name: str(folder) for name, folder in self.caches.items()},
            # Last, so that a patch cannot stand in for a program that a check uses.
            "PATH": f"{self.bench.runtime.path}:{self.scripts}",
            # If it is a package, its `types.py` must not hide the standard library's.
            "PYTHONPATH": "" if os.path.lexists(source / "__init__.py") else str(source),
            "DEVFARM_TREE": str(self.folder),
            "PYTHONDONTWRITEBYTECODE": "1",
            # On even with nothing to watch, so that the base and the patch run alike.
            "DEVFARM_REACH": str(self.notes),
        }
        return await self.bench.sandbox.run(
            Job(
                argv=argv,
                tree=self.folder,
                readable=[*self.bench.runtime.readable, self.scripts],
                writable=[self.notes, *self.caches.values()],
                env=environment,
                stdin=stdin,
                limits=replace(limits, disk_bytes=limits.disk_bytes + room),
            )
        )
