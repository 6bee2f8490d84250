"""A process's own cache of the trees that it has been sent."""

import asyncio
import re
import tempfile
import time
from collections.abc import AsyncIterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from devfarm.core.errors import InputError, MissingTreeError
from devfarm.core.git import GitError
from devfarm.core.scratch import remove_folder, scratch_folder
from devfarm.core.trees import Trees, private_repository
from devfarm.v1.layer_pb2 import TreeChunk

KEPT_TREES = 16
# A tree used this lately may still be in use, by this process or another on the same home.
IN_USE_SECONDS = 3600


class TreeCache:
    """Each tree is a git object folder of its own, so that dropping one is removing a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def has(self, tree: str) -> bool:
        return self._objects(tree).is_dir()

    async def receive(self, chunks: AsyncIterable[TreeChunk]) -> str:
        tree = ""
        with tempfile.TemporaryFile() as pack:
            async for chunk in chunks:
                tree = chunk.tree_id
                pack.write(chunk.data)
            pack.seek(0)
            await asyncio.to_thread(self._add, tree, pack)
        return tree

    @contextmanager
    def open(self, tree: str) -> Iterator[Trees]:
        """A private repository that holds the tree. What is added to it goes away with it."""
        if not self.has(tree):
            raise MissingTreeError(f"tree {tree} has not been sent")
        self._objects(tree).touch()
        with scratch_folder() as folder:
            git = private_repository(folder)
            (folder / "objects/info/alternates").write_text(f"{self._objects(tree)}\n")
            yield Trees(git)

    def _objects(self, tree: str) -> Path:
        if not re.fullmatch("[0-9a-f]{40}", tree):
            raise InputError("a tree's id is 40 hexadecimal digits")
        return self._folder / tree

    def _add(self, tree: str, pack: IO[bytes]) -> None:
        objects = self._objects(tree)
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as arriving:
            git = private_repository(Path(arriving))
            try:
                git.run("index-pack", "--stdin", stdin=pack)
                git.run("rev-list", "--objects", "--quiet", f"{tree}^{{tree}}")
            except GitError as error:
                raise InputError(f"could not store tree {tree}: {error.cause}") from error
            try:
                Path(arriving, "objects").rename(objects)
            except OSError:
                if not self.has(tree):  # else another call was quicker
                    raise
        self._drop_oldest()

    def _drop_oldest(self) -> None:
        with suppress(FileNotFoundError):  # another process is at it too
            used = sorted((path.stat().st_mtime, path) for path in self._folder.iterdir())
            for last_use, path in used[:-KEPT_TREES]:
                if time.time() - last_use > IN_USE_SECONDS:
                    # Renamed first, so that half a tree is never taken for a whole one.
                    remove_folder(path.rename(path.with_suffix(".dropped")))
