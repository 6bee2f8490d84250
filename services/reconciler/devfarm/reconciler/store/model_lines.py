"""One line for each model, shared by every reconciler on the store. The first few may call it.

A place is part of a lease, so it is given up when the lease is checkpointed, lost or not renewed.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import sqlalchemy as sa

from devfarm.reconciler.store.database import StoreError
from devfarm.reconciler.store.leases import UNFINISHED, Lease, Leases
from devfarm.reconciler.store.schema import leases

# Another reconciler's calls end without a word to this one.
_POLL_SECONDS = 0.2
_NOTICEABLE_SECONDS = 2
# Far sooner than its lease runs out, since a dead reconciler's place leaves a model idle.
_LAPSE_SECONDS = 20


class ModelLines:
    def __init__(self, held: Leases, calls_per_model: int) -> None:
        self._leases = held
        self._calls_per_model = calls_per_model
        self._waiting: dict[Lease, asyncio.Event] = {}
        self._moved = asyncio.Event()

    async def wait_for_turn(
        self, lease: Lease, model: str, on_delay: Callable[[], Awaitable[None]]
    ) -> None:
        await self._leases.write(lease, {"model": model}, lambda c: self._join(c, lease))
        turn = self._waiting[lease] = asyncio.Event()
        self.look_again()
        try:
            await asyncio.wait_for(turn.wait(), _NOTICEABLE_SECONDS)
        except TimeoutError:
            await on_delay()
            await turn.wait()
        finally:
            del self._waiting[lease]

    def look_again(self) -> None:
        self._moved.set()

    async def admit_forever(self) -> None:
        """One query serves all who wait here, however many they are."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS if self._waiting else None):
                    await self._moved.wait()
            self._moved.clear()
            if waiting := dict(self._waiting):
                with suppress(StoreError):
                    for lease in await self._leases.database.run(self._first) & waiting.keys():
                        waiting[lease].set()

    def _join(self, connection: sa.Connection, lease: Lease) -> None:
        # Under the lock, tickets become visible in their order, so no two are both first.
        self._leases.database.dialect.lock(connection)
        last = connection.scalar(sa.select(sa.func.max(leases.c.ticket)).where(UNFINISHED)) or 0
        connection.execute(
            leases.update().where(leases.c.subject == lease.subject).values(ticket=last + 1)
        )

    def _first(self, connection: sa.Connection) -> set[Lease]:
        place = sa.func.row_number().over(partition_by=leases.c.model, order_by=leases.c.ticket)
        query = sa.select(leases.c.subject, leases.c.epoch, place.label("place"))
        query = query.where(UNFINISHED, leases.c.model.is_not(None))
        if self._leases.silence_counts():
            now = self._leases.database.dialect.now
            query = query.where(
                leases.c.expires_at > now, leases.c.renewed_at > now - _LAPSE_SECONDS
            )
        lines = query.subquery()
        first = sa.select(lines.c.subject, lines.c.epoch)
        first = first.where(lines.c.place <= self._calls_per_model)
        return {Lease(*row) for row in connection.execute(first)}
