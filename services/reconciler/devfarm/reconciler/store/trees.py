"""The base trees of runs: packs in the store, and this process's cache of them."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import TypeVar, TypeVarTuple

import sqlalchemy as sa

from devfarm.core.errors import MissingTreeError
from devfarm.core.trees import Trees
from devfarm.core.trees.cache import TreeCache
from devfarm.reconciler.store.database import Database
from devfarm.reconciler.store.schema import tree_chunks, trees
from devfarm.v1.layer_pb2 import TreeChunk

Result = TypeVar("Result")
Rest = TypeVarTuple("Rest")

_KEPT_VIEWS = 2
# A view remembers all that is derived in it, so after this many steps a new one is begun.
_STEPS_PER_VIEW = 64


class TreeView:
    """A base tree and those derived from it. Git blocks, so they are reached only in a thread."""

    def __init__(self, cache: TreeCache, tree: str) -> None:
        self._held = ExitStack()
        self._trees = self._held.enter_context(cache.open(tree))
        # The steps under way, and the store for as long as it keeps the view.
        self.holders = 1
        self.steps = 0

    async def use(self, work: Callable[[Trees, *Rest], Result], *rest: *Rest) -> Result:
        return await asyncio.to_thread(work, self._trees, *rest)

    async def let_go(self) -> None:
        self.holders -= 1
        if not self.holders:
            await asyncio.to_thread(self._held.close)


class TreeStore:
    def __init__(self, database: Database, cache: TreeCache) -> None:
        self._database = database
        self._cache = cache
        self._filling = asyncio.Lock()
        # The one used last comes last.
        self._views: dict[str, TreeView] = {}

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
    async def open(self, tree: str) -> AsyncIterator[TreeView]:
        # Even with a view at hand, since the user may have cleared the cache.
        if not await asyncio.to_thread(self._cache.has, tree):
            await self._fill(tree)
        view = self._views.pop(tree, None) or await asyncio.to_thread(TreeView, self._cache, tree)
        view.holders += 1
        view.steps += 1
        # Another step may have made one in the meantime.
        spare = [self._views.pop(tree)] if tree in self._views else []
        self._views[tree] = view
        if view.steps == _STEPS_PER_VIEW:
            spare.append(self._views.pop(tree))
        spare += map(self._views.pop, list(self._views)[:-_KEPT_VIEWS])
        try:
            for each in spare:
                await each.let_go()
            yield view
        finally:
            await view.let_go()

    async def _fill(self, tree: str) -> None:
        if not await self._database.rows(trees.select().filter_by(tree_id=tree)):
            raise MissingTreeError(f"tree {tree} has not been sent")
        async with self._filling:
            if not await asyncio.to_thread(self._cache.has, tree):
                await self._cache.receive(self._chunks(tree))

    async def _chunks(self, tree: str) -> AsyncIterator[TreeChunk]:
        own, position = tree_chunks.select().filter_by(tree_id=tree), 0
        while found := await self._database.rows(own.filter_by(position=position)):
            yield TreeChunk(tree_id=tree, data=found[0].data)
            position += 1
