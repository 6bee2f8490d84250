"""The base trees of runs: packs in the store, and this process's cache of them."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager, suppress

import sqlalchemy as sa

from devfarm.core.errors import MissingTreeError
from devfarm.core.trees import Trees
from devfarm.core.trees.cache import TreeCache
from devfarm.reconciler.store.database import Database
from devfarm.reconciler.store.schema import tree_chunks, trees
from devfarm.v1.layer_pb2 import TreeChunk


class TreeStore:
    def __init__(self, database: Database, cache: TreeCache) -> None:
        self._database = database
        self._cache = cache
        self._filling = asyncio.Lock()

    async def receive(self, chunks: AsyncIterable[TreeChunk]) -> str:
        tree = await self._cache.receive(chunks)

        def insert(connection: sa.Connection) -> None:
            # Packed anew, so that only what belongs to the tree is kept.
            with self._cache.open(tree) as source:
                for position, chunk in enumerate(source.chunks(tree)):
                    if position == 0:  # only now, since packing is slow and this takes a lock
                        connection.execute(trees.insert(), {"tree_id": tree})
                    row = {"tree_id": tree, "position": position, "data": chunk.data}
                    connection.execute(tree_chunks.insert(), row)

        # A clash means that it is stored already.
        with suppress(sa.exc.IntegrityError):
            await self._database.run(insert)
        return tree

    @asynccontextmanager
    async def open(self, tree: str) -> AsyncIterator[Trees]:
        if not self._cache.has(tree):
            stored = sa.select(sa.exists().where(trees.c.tree_id == tree))
            if not await self._database.run(lambda connection: connection.scalar(stored)):
                raise MissingTreeError(f"tree {tree} has not been sent")
            async with self._filling:
                if not self._cache.has(tree):
                    await self._cache.receive(self._chunks(tree))
        with self._cache.open(tree) as opened:
            yield opened

    async def _chunks(self, tree: str) -> AsyncIterator[TreeChunk]:
        position = 0
        while (data := await self._chunk(tree, position)) is not None:
            yield TreeChunk(tree_id=tree, data=data)
            position += 1

    async def _chunk(self, tree: str, position: int) -> bytes | None:
        place = (tree_chunks.c.tree_id == tree, tree_chunks.c.position == position)
        query = sa.select(tree_chunks.c.data).where(*place)
        data: bytes | None = await self._database.run(lambda connection: connection.scalar(query))
        return data
