"""Runs commands on a workspace in the sandbox, and gives the workspace that they leave."""

import asyncio
import time
from collections.abc import AsyncIterator, Hashable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from devfarm.core.scratch import new_folder, remove_folder
from devfarm.core.text import abridged, uncoloured
from devfarm.core.workbench.bench import Checkout, Workbench
from devfarm.execution.mirror import Mirror
from devfarm.execution.workspace import Workspace
from devfarm.v1.execution_pb2 import Command

_KEPT_FOLDERS = 4
# Models write for bash. With bytecode kept, a large project is compiled only once.
_START = (
    'unset PYTHONDONTWRITEBYTECODE; exec "$(command -v bash || echo sh)" -c "$1" 2>&1 </dev/null'
)


@dataclass(frozen=True)
class Session:
    checkout: Checkout
    mirror: Mirror
    start: Workspace

    async def run(self, text: str, most_characters: int) -> Command:
        began = time.monotonic()
        finished = await self.checkout.run(["sh", "-c", _START, "sh", text])
        output = uncoloured(finished.stdout).replace("\0", "")
        return Command(
            text=text,
            status=finished.status,
            output=abridged(output.replace(f"{self.checkout.folder}/", ""), most_characters),
            exceeded=finished.exceeded.value if finished.exceeded else "",
            seconds=time.monotonic() - began,
        )

    async def workspace(self) -> Workspace:
        """With what the commands have changed."""
        return await asyncio.to_thread(self.mirror.take, self.start)


class Shell:
    """It keeps an attempt's folder between steps, but only as a cache: the tree is the truth."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._kept: dict[Hashable, tuple[Checkout, Mirror]] = {}

    @asynccontextmanager
    async def opened(
        self, bench: Workbench, owner: str, start: Workspace
    ) -> AsyncIterator[Session]:
        """No two owners ever share a folder."""
        bench, key = bench.allowing(self._seconds), (owner, bench.runtime.identity)
        checkout, mirror = await asyncio.to_thread(
            _set_out, bench, start, self._kept.pop(key, None)
        )
        try:
            yield Session(checkout, mirror, start)
        except BaseException:
            await asyncio.to_thread(remove_folder, checkout.folder.parent)
            raise
        self._kept[key] = checkout, mirror
        await self._drop(list(self._kept)[:-_KEPT_FOLDERS])

    async def close(self, bench: Workbench, owner: str) -> None:
        await self._drop([(owner, bench.runtime.identity)])

    async def _drop(self, keys: Sequence[Hashable]) -> None:
        for checkout, _ in [self._kept.pop(key) for key in keys if key in self._kept]:
            await asyncio.to_thread(remove_folder, checkout.folder.parent)


def _set_out(
    bench: Workbench, start: Workspace, kept: tuple[Checkout, Mirror] | None
) -> tuple[Checkout, Mirror]:
    if kept:
        checkout, mirror = kept
        try:
            mirror.put(start)
            return replace(checkout, bench=bench), mirror
        except OSError:  # a command may have left it in any state
            remove_folder(checkout.folder.parent)
    checkout = bench.furnished(new_folder(), start.tree)
    return checkout, Mirror(checkout.folder, start, bench.runtime.generated)
