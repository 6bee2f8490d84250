"""The base trees of runs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from devfarm.core.errors import MissingTreeError
from devfarm.core.tree_cache import TreeCache
from devfarm.core.trees import Trees
from devfarm.reconciler.store import Store
from devfarm.v1.layer_pb2 import TreeChunk


@asynccontextmanager
async def open_base(cache: TreeCache, store: Store, tree: str) -> AsyncIterator[Trees]:
    if not await asyncio.to_thread(store.has_tree, tree):
        raise MissingTreeError(f"tree {tree} has not been sent")
    if not cache.has(tree):
        await cache.receive(_stored_chunks(store, tree))
    with cache.open(tree) as trees:
        yield trees


async def _stored_chunks(store: Store, tree: str) -> AsyncIterator[TreeChunk]:
    position = 0
    while (chunk := await asyncio.to_thread(store.tree_chunk, tree, position)) is not None:
        yield chunk
        position += 1
