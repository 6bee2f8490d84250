"""Who may write a record. Taking a lease raises its epoch, which fences off the last holder."""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import sqlalchemy as sa

from devfarm.reconciler.store.database import Database
from devfarm.reconciler.store.schema import leases

UNFINISHED = leases.c.unfinished == sa.true()
# The state of a lease between steps, and after a step that made progress.
IDLE: Mapping[str, object] = {"working": False, "model": None}
PROGRESSED: Mapping[str, object] = {**IDLE, "interruptions": 0}

_RECOVERY_SECONDS = 10


class LeaseLostError(Exception):
    """Someone else has taken the record, or changed it."""


@dataclass(frozen=True)
class Lease:
    subject: str
    epoch: int
    interruptions: int = field(default=0, compare=False)
    writing: asyncio.Lock = field(default_factory=asyncio.Lock, compare=False)


class Leases:
    def __init__(
        self, database: Database, owner: str, seconds: float, *, own_only: bool = False
    ) -> None:
        self.database = database
        self.own_only = own_only
        self.renewal_seconds = min(2, seconds / 4)
        self._seconds = seconds
        self._owner = owner

    def silence_counts(self) -> bool:
        """No one could renew while the database was down, so all get time to do it afterwards."""
        return self.database.seconds_up > min(self._seconds + 1, _RECOVERY_SECONDS)

    def abandoned(self) -> sa.ColumnElement[bool]:
        expired = leases.c.expires_at < self.database.dialect.now
        return UNFINISHED & expired & (leases.c.owner != self._owner)

    def available(self) -> sa.ColumnElement[bool]:
        """Its own are among them, so that a restart under one identity need not wait."""
        own = leases.c.owner == self._owner
        adopts = not self.own_only and self.silence_counts()
        return UNFINISHED & (own | self.abandoned() if adopts else own)

    def create(self, connection: sa.Connection, subject: str) -> None:
        """It starts as this owner's, so that no other takes it first."""
        first = {"subject": subject, "unfinished": True, "epoch": 0, "last_write": ""}
        connection.execute(leases.insert().values({**first, **self._held(), **PROGRESSED}))

    async def acquire(self, subject: str) -> Lease | None:
        interruptions = leases.c.interruptions + sa.case((leases.c.working, 1), else_=0)
        found = await self.database.rows(
            leases.update()
            .where(leases.c.subject == subject, self.available())
            .values({**self._taken(), **IDLE, "interruptions": interruptions})
            .returning(leases.c.subject, leases.c.epoch, leases.c.interruptions)
        )
        return Lease(*found[0]) if found else None

    async def write(
        self,
        lease: Lease,
        state: Mapping[str, object],
        work: Callable[[sa.Connection], object] = lambda _: None,
        write_id: str = "",
    ) -> None:
        """Changes the lease's state and does the work, once, unless the lease has been lost."""
        held = (leases.c.subject == lease.subject) & (leases.c.epoch == lease.epoch)
        write_id = write_id or new_write_id()
        update = leases.update().where(held, leases.c.last_write != write_id)

        def fenced(connection: sa.Connection) -> None:
            values = {**self._held(), **state, "last_write": write_id}
            if connection.execute(update.values(values)).rowcount:
                work(connection)
            elif not connection.scalar(sa.select(sa.exists().where(held))):
                raise LeaseLostError

        async with lease.writing:
            await self.database.run(fenced)

    def seize(self, connection: sa.Connection, subject: str, write_id: str) -> bool:
        """Takes a lease from whoever has it. False if this very write has been made already."""
        update = leases.update().where(leases.c.subject == subject, leases.c.last_write != write_id)
        values = {**self._taken(), **PROGRESSED, "last_write": write_id}
        return bool(connection.execute(update.values(values)).rowcount)

    async def renew(self) -> set[Lease]:
        """All of this owner's at once. One that is not returned has been lost, or is finished."""
        update = self._update_own().values(self._held()).returning(leases.c.subject, leases.c.epoch)
        return {Lease(*row) for row in await self.database.rows(update)}

    async def release(self) -> None:
        """Leaves all of this owner's for anyone to take at once."""
        update = self._update_own().values({**IDLE, "expires_at": 0, "epoch": leases.c.epoch + 1})
        await self.database.run(lambda connection: connection.execute(update), patience=0)

    def _update_own(self) -> sa.Update:
        return leases.update().where(UNFINISHED, leases.c.owner == self._owner)

    def _held(self) -> dict[str, object]:
        now = self.database.dialect.now
        return {"owner": self._owner, "renewed_at": now, "expires_at": now + self._seconds}

    def _taken(self) -> dict[str, object]:
        return self._held() | {"epoch": leases.c.epoch + 1}


def new_write_id() -> str:
    return secrets.token_hex(8)
