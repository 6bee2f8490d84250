import asyncio
import shutil

import pytest

from devfarm.core.trees import Trees
from devfarm.core.trees.cache import TreeCache
from devfarm.core.trees.git import Git
from devfarm.reconciler.store.trees import TreeStore
from tests.reconciler.store.test_runs import anyio_backend, database_url, store_of  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.anyio


@pytest.fixture
async def store(store_of, tmp_path):
    return TreeStore((await store_of("a")).database, TreeCache(tmp_path / "cache"))


async def sent(store, repo, text):
    def pack():
        repo.commit({"kept": text, "withheld": "secret"})
        return list(Trees(Git(repo.path)).chunks(repo.git("rev-parse", "HEAD^{tree}").strip()))

    async def chunks():
        for chunk in await asyncio.to_thread(pack):
            yield chunk

    return await store.receive(chunks())


def folder_of(trees):
    return trees.git.folder


async def test_steps_share_a_view_but_not_for_ever(store, repo):
    tree, folders = await sent(store, repo, "one"), []

    for _ in range(100):
        async with store.open(tree) as view:
            folders.append(await view.use(folder_of))

    assert [folder.exists() for folder in dict.fromkeys(folders)] == [False, True]


async def test_a_view_lasts_as_long_as_a_step_that_uses_it(store, repo):
    async with store.open(await sent(store, repo, "one")) as view:
        derived = await view.use(Trees.without, await sent(store, repo, "one"), ["withheld"])
        for text in "abcde":
            async with store.open(await sent(store, repo, text)):
                pass

        assert await view.use(Trees.text, derived, "kept") == "one"
        folder = await view.use(folder_of)
    assert not folder.exists()


async def test_a_view_outlives_the_clearing_of_the_cache(store, repo, tmp_path):
    tree = await sent(store, repo, "one")
    async with store.open(tree):
        shutil.rmtree(tmp_path / "cache")

    async with store.open(tree) as view:
        assert await view.use(Trees.text, tree, "kept") == "one"
