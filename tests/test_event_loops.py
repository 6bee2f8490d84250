import asyncio

import pytest

from devfarm.core.rpc.heartbeats import with_heartbeats
from devfarm.core.trees.git import Git


def test_every_test_notices_git_on_an_event_loop(repo):
    def version():
        return Git(repo.path).line("--version")

    async def first_heartbeat():
        return await anext(with_heartbeats(dict, asyncio.Event().wait(), progress=version))

    assert asyncio.run(asyncio.to_thread(version)).startswith("git version")
    with pytest.raises(AssertionError, match="blocks its event loop"):
        asyncio.run(first_heartbeat())
