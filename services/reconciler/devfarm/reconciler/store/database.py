"""Runs transactions, waits out a database that is down, and brings its schema up to date."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from google.protobuf.message import DecodeError, Message

from devfarm.core.errors import CannotRunError, FarmError, OutageError
from devfarm.core.text import one_line
from devfarm.reconciler.store.dialects import Dialect
from devfarm.reconciler.store.schema import REVISION, metadata, stamp

Result = TypeVar("Result")
Stored = TypeVar("Stored", bound=Message)

MIGRATIONS = Path(__file__).with_name("migrations")
# Long enough for a restart. After that the caller is told, and may ask again.
PATIENCE_SECONDS = 15.0
_CONNECTIONS = 4

log = logging.getLogger(__name__)


class StoreError(FarmError):
    """A failure of the store, which therefore cannot be recorded in it."""


class StoreDownError(StoreError, OutageError):
    pass


class StoreBrokenError(StoreError, CannotRunError):
    pass


class Database:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        # Threads of its own, so that no other work can hold up the renewal of a lease.
        self._threads = ThreadPoolExecutor(_CONNECTIONS)
        self._last_down = -math.inf

    @property
    def seconds_up(self) -> float:
        """Since this process last found it down."""
        return time.monotonic() - self._last_down

    async def run(
        self, work: Callable[[sa.Connection], Result], patience: float = PATIENCE_SECONDS
    ) -> Result:
        """One transaction. It may be repeated even after its commit, if that went unanswered."""
        deadline, pause = time.monotonic() + patience, 0.05
        while True:
            try:
                return await self._in_thread(self._transact, work)
            except StoreDownError as error:
                if self.seconds_up > PATIENCE_SECONDS:
                    log.warning("%s", error)
                self._last_down = time.monotonic()
                if time.monotonic() >= deadline:
                    raise
            await asyncio.sleep(pause)
            pause = min(pause * 2, 1)

    async def rows(self, statement: sa.Executable) -> Sequence[Any]:
        """A transaction of one statement."""

        def execute(connection: sa.Connection) -> Sequence[Any]:
            result = connection.execute(statement)
            return result.all() if result.returns_rows else []

        return await self.run(execute)

    async def messages(self, kind: type[Stored], query: sa.Select[bytes]) -> list[Stored]:
        return await self.run(lambda c: list(map(kind.FromString, c.scalars(query))))

    def close(self) -> None:
        self._threads.shutdown()
        self.dialect.engine.dispose()

    async def _in_thread(self, function: Callable[..., Result], *arguments: object) -> Result:
        future = asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)
        try:
            return await asyncio.shield(future)
        except asyncio.CancelledError:
            # So that whatever the caller does next comes after this transaction.
            await asyncio.gather(future, return_exceptions=True)
            raise

    def _transact(self, work: Callable[[sa.Connection], Result]) -> Result:
        store = f"the store at {self.dialect.place}"
        try:
            with self.dialect.engine.begin() as connection:
                return work(connection)
        except sa.exc.IntegrityError:
            raise
        except sa.exc.DBAPIError as error:
            cause = one_line(str(error.orig).partition("\n")[0])
            if remedy := self.dialect.remedy(error):
                raise StoreBrokenError(f"{store} failed ({cause}); {remedy}") from None
            raise StoreDownError(f"{store} does not answer ({cause})") from None
        except DecodeError:
            raise StoreBrokenError(
                f"{store} holds a damaged record; restore it from a backup"
            ) from None


@asynccontextmanager
async def open_database(
    dialect: Dialect, patience: float = PATIENCE_SECONDS
) -> AsyncIterator[Database]:
    database = Database(dialect)
    try:
        await database.run(lambda connection: _migrate(dialect, connection), patience)
        yield database
    finally:
        await asyncio.to_thread(database.close)


def _migrate(dialect: Dialect, connection: sa.Connection) -> None:
    if _revision(dialect, connection) == REVISION:
        return
    dialect.lock(connection)
    # Another reconciler may have been quicker.
    if (found := _revision(dialect, connection)) is None:
        metadata.create_all(connection, checkfirst=False)
        stamp.create(connection)
        connection.execute(stamp.insert().values(version_num=REVISION))
    elif found != REVISION:
        # Imported only now, since it is slow to load and seldom needed.
        from alembic import command, config

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(settings, "head")


def _revision(dialect: Dialect, connection: sa.Connection) -> str | None:
    """None for a new store."""
    if not sa.inspect(connection).has_table(stamp.name):
        return None
    found: str = connection.scalar(stamp.select()) or ""
    if found > REVISION:
        raise StoreBrokenError(
            f"the store at {dialect.place} was written by a later release; upgrade devfarm"
        )
    return found
