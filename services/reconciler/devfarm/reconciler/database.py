"""Opens the store's database, brings its schema up to date, and words its failures."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from devfarm.core.errors import CannotRunError
from devfarm.core.text import one_line
from devfarm.reconciler.schema import REVISION

MIGRATIONS = Path(__file__).with_name("migrations")


class StoreError(CannotRunError):
    pass


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)), connect_args={"timeout": 60}
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            self._migrate()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.IntegrityError:
            raise
        except sa.exc.DatabaseError as error:
            raise StoreError(
                f"the store at {self._path} failed: {one_line(str(error.orig))}; "
                "free some disk space, or move the file aside if it is damaged"
            ) from error

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self) -> None:
        with self.transaction() as connection:
            found = None
            if sa.inspect(connection).has_table("alembic_version"):
                found = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
            if found == REVISION:
                return
            if found and found > REVISION:
                raise StoreError(
                    f"the store at {self._path} was written by a later devfarm; upgrade this one"
                )
            # Imported only now, since it is slow to load and seldom needed.
            from alembic import command, config

            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # The driver begins no transaction for schema changes, and half a migration is ruin.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(settings, "head")
