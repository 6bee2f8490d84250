import asyncio
import subprocess
import sys

import pytest

from devfarm.core.workbench.environments.cache import FolderCache

FILL_FOR_EVER = """
import asyncio, pathlib, sys
from devfarm.core.workbench.environments.cache import FolderCache

async def fill(folder):
    (folder / "half").touch()
    print(flush=True)
    await asyncio.Event().wait()

asyncio.run(FolderCache(pathlib.Path(sys.argv[1])).held("key", fill).__aenter__())
"""


class Filler:
    def __init__(self, folder, kept=2):
        self.cache, self.filled = FolderCache(folder, kept), []

    def held(self, key):
        async def fill(folder):
            self.filled.append(key)
            await asyncio.sleep(0.01)
            (folder / "whole").touch()

        return self.cache.held(key, fill)

    async def use(self, key):
        async with self.held(key) as folder:
            return [each.name for each in folder.iterdir()]


def test_callers_that_ask_at_once_wait_for_one_filling(tmp_path):
    filler = Filler(tmp_path)

    async def both():
        return await asyncio.gather(filler.use("key"), filler.use("key"))

    assert asyncio.run(both()) == [["whole"], ["whole"]]
    assert filler.filled == ["key"]


def test_a_waiter_starts_afresh_when_the_process_that_is_filling_is_killed(tmp_path):
    async def wait_then_kill(other):
        waiter = asyncio.create_task(Filler(tmp_path).use("key"))
        assert not (await asyncio.wait([waiter], timeout=0.3))[0]
        other.kill()
        return await waiter

    with subprocess.Popen([sys.executable, "-c", FILL_FOR_EVER, tmp_path], stdout=-1) as other:
        try:
            other.stdout.readline()
            assert asyncio.run(wait_then_kill(other)) == ["whole"]
        finally:
            other.kill()
    assert list(tmp_path.rglob("half")) == []


def test_a_filling_that_failed_is_not_kept(tmp_path):
    filler = Filler(tmp_path)

    async def fail(folder):
        (folder / "half").touch()
        raise KeyError

    with pytest.raises(KeyError):
        asyncio.run(filler.cache.held("key", fail).__aenter__())
    assert list(tmp_path.rglob("half")) == []
    assert asyncio.run(filler.use("key")) == ["whole"]


def test_the_least_recently_used_goes_but_never_one_in_use(tmp_path):
    filler = Filler(tmp_path)

    async def use():
        async with filler.held("held") as folder:
            for key in "abacab":
                await asyncio.sleep(0.02)
                await filler.use(key)
            assert (folder / "whole").exists()

    asyncio.run(use())
    assert filler.filled == ["held", "a", "b", "c", "b"]
