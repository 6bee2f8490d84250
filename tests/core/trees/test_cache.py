import asyncio
import os
import subprocess
import sys

import pytest

from devfarm.core.errors import MissingTreeError
from devfarm.core.scratch import held_folder
from devfarm.core.trees import Trees
from devfarm.core.trees import cache as tree_cache
from devfarm.core.trees.cache import TreeCache
from devfarm.core.trees.git import Git


def test_the_cache_drops_its_oldest_trees_but_never_one_that_is_open(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(tree_cache, "KEPT_TREES", 1)
    cache = TreeCache(tmp_path / "cache")

    def add(text):
        repo.commit({"file": text})
        tree = repo.git("rev-parse", "HEAD^{tree}").strip()

        async def chunks():
            for chunk in Trees(Git(repo.path)).chunks(tree):
                yield chunk

        return asyncio.run(cache.receive(chunks()))

    in_use, idle = add("in use"), add("idle")
    with cache.open(in_use) as trees:
        for tree in (in_use, idle):
            os.utime(tmp_path / "cache" / tree, (0, 0))
        newest = add("newest")
        assert trees.text(in_use, "file") == "in use"

    assert cache.has(newest)
    with pytest.raises(MissingTreeError), cache.open(idle):
        pass


def test_what_a_killed_process_held_is_swept_up_by_the_next(tmp_path):
    code = (
        "import os, pathlib; from devfarm.core.scratch import held_folder;"
        "(held_folder(pathlib.Path()) / 'work').mkdir(mode=0); os.kill(os.getpid(), 9)"
    )
    alive = held_folder(tmp_path)
    (tmp_path / "devfarm-mine").mkdir()
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path)
    assert len(list(tmp_path.iterdir())) == 3

    new = held_folder(tmp_path)

    assert set(tmp_path.iterdir()) == {alive, new, tmp_path / "devfarm-mine"}
