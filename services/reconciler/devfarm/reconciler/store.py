"""Runs, their logs and their trees. Every write by a driver is fenced by its lease's epoch."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa
from google.protobuf.message import Message

from devfarm.core.errors import InputError
from devfarm.reconciler.database import Database
from devfarm.reconciler.schema import events, runs, sent_messages, tree_chunks
from devfarm.reconciler.summary import summarise
from devfarm.v1.layer_pb2 import TreeChunk
from devfarm.v1.run_pb2 import OUTCOME_UNSPECIFIED, Run
from devfarm.v1.runs_pb2 import Event, RunSummary, SentMessage

_UNFINISHED = runs.c.outcome == OUTCOME_UNSPECIFIED


class LeaseLostError(Exception):
    """Someone else has taken the run, or changed it."""


@dataclass(frozen=True)
class Lease:
    run_id: str
    epoch: int
    # How often the run has been taken up since it last made progress, this time included.
    starts: int = 0


class Store:
    def __init__(self, database: Database, owner: str, lease_seconds: float) -> None:
        self._transaction = database.transaction
        self._owner = owner
        self._lease_seconds = lease_seconds

    def create(self, run: Run, news: Sequence[Event]) -> None:
        """The run starts as this owner's, so that no other reconciler takes it first."""
        created_at = run.created_at.ToMicroseconds() / 1e6
        row = {"run_id": run.run_id, "created_at": created_at, "epoch": 0}
        with self._transaction() as connection:
            connection.execute(runs.insert().values(row | self._held() | _state(run)))
            _append(connection, events, run.run_id, news)

    def full_id(self, start: str) -> str:
        matches = runs.c.run_id.between(start, start + "z") if start else sa.false()
        with self._transaction() as connection:
            found = connection.scalars(sa.select(runs.c.run_id).where(matches).limit(2)).all()
        if len(found) != 1:
            problem = "more than one run starts with" if found else "there is no run"
            raise InputError(f"{problem} {start!r}; `devfarm list` shows the runs")
        return str(found[0])

    def load(self, run_id: str) -> Run:
        return Run.FromString(self._record(run_id)[0])

    def summaries(self, limit: int, run_id: str | None = None) -> list[RunSummary]:
        query = sa.select(runs.c.summary, runs.c.lease_until).order_by(runs.c.created_at.desc())
        with self._transaction() as connection:
            rows = connection.execute(
                query.where(runs.c.run_id == run_id) if run_id else query.limit(limit)
            ).all()
        found = [RunSummary.FromString(row.summary) for row in rows]
        for summary, row in zip(found, rows, strict=True):
            summary.paused = not summary.outcome and row.lease_until < time.time()
        return found

    def events_after(self, run_id: str, sequence: int) -> list[Event]:
        rows = self._log(events, run_id, sequence)
        found = [Event.FromString(body) for _, body in rows]
        for event, (number, _) in zip(found, rows, strict=True):
            event.sequence = number
        return found

    def sent_messages(self, run_id: str) -> list[SentMessage]:
        return [SentMessage.FromString(body) for _, body in self._log(sent_messages, run_id, 0)]

    def amend(self, run_id: str, change: Callable[[Run], Sequence[Event]]) -> int:
        """Changes a run from outside, fencing off its driver. Returns the last earlier event."""
        while True:
            before, epoch = self._record(run_id)
            run = Run.FromString(before)
            news = change(run)
            values = {"epoch": epoch + 1} | self._held() | _state(run)
            with suppress(LeaseLostError), self._transaction() as connection:
                # A driver may have saved a step since the run was read.
                unchanged = runs.c.record == before
                _fenced(connection, Lease(run_id, epoch), values, unchanged)
                return _append(connection, events, run_id, news)

    def drivable(self, *, own_only: bool) -> list[str]:
        query = sa.select(runs.c.run_id).where(_UNFINISHED, self._free(own_only))
        with self._transaction() as connection:
            return list(connection.scalars(query.order_by(runs.c.created_at)))

    def acquire(self, run_id: str, *, own_only: bool) -> Lease | None:
        values = {"epoch": runs.c.epoch + 1, "starts": runs.c.starts + 1} | self._held()
        statement = runs.update().where(runs.c.run_id == run_id, _UNFINISHED, self._free(own_only))
        with self._transaction() as connection:
            row = connection.execute(
                statement.values(values).returning(runs.c.epoch, runs.c.starts)
            ).first()
        return Lease(run_id, row.epoch, row.starts) if row else None

    def renew(self, lease: Lease) -> None:
        with self._transaction() as connection:
            _fenced(connection, lease, self._held())

    def release(self, lease: Lease) -> None:
        with suppress(LeaseLostError), self._transaction() as connection:
            _fenced(connection, lease, {"owner": None, "lease_until": 0, "starts": 0})

    def log(self, lease: Lease, news: Sequence[Event], sent: Sequence[SentMessage] = ()) -> None:
        with self._transaction() as connection:
            _fenced(connection, lease, self._held())
            _append(connection, events, lease.run_id, news)
            _append(connection, sent_messages, lease.run_id, sent)

    def checkpoint(self, lease: Lease, run: Run, news: Sequence[Event]) -> None:
        with self._transaction() as connection:
            _fenced(connection, lease, self._held() | _state(run))
            _append(connection, events, run.run_id, news)

    def has_tree(self, tree: str) -> bool:
        query = sa.select(tree_chunks.c.position).where(tree_chunks.c.tree_id == tree).limit(1)
        with self._transaction() as connection:
            return connection.scalar(query) is not None

    def add_tree(self, chunks: Iterable[TreeChunk]) -> None:
        # A clash means that another run stored the same tree first.
        with suppress(sa.exc.IntegrityError), self._transaction() as connection:
            for position, chunk in enumerate(chunks):
                row = {"tree_id": chunk.tree_id, "position": position, "data": chunk.data}
                connection.execute(tree_chunks.insert().values(row))

    def tree_chunk(self, tree: str, position: int) -> TreeChunk | None:
        place = (tree_chunks.c.tree_id == tree, tree_chunks.c.position == position)
        with self._transaction() as connection:
            data = connection.scalar(sa.select(tree_chunks.c.data).where(*place))
        return None if data is None else TreeChunk(tree_id=tree, data=data)

    def _record(self, run_id: str) -> tuple[bytes, int]:
        query = sa.select(runs.c.record, runs.c.epoch).where(runs.c.run_id == run_id)
        with self._transaction() as connection:
            row = connection.execute(query).one()
        return row.record, row.epoch

    def _log(self, table: sa.Table, run_id: str, after: int) -> list[tuple[int, bytes]]:
        query = sa.select(table.c.sequence, table.c.body).order_by(table.c.sequence)
        with self._transaction() as connection:
            rows = connection.execute(
                query.where(table.c.run_id == run_id, table.c.sequence > after)
            )
            return [(row.sequence, row.body) for row in rows]

    def _held(self) -> dict[str, object]:
        return {"owner": self._owner, "lease_until": time.time() + self._lease_seconds}

    def _free(self, own_only: bool) -> sa.ColumnElement[bool]:
        own = runs.c.owner == self._owner
        return own if own_only else own | (runs.c.lease_until < time.time())


def _state(run: Run) -> dict[str, object]:
    return {
        "outcome": run.outcome,
        "starts": 0,
        "summary": summarise(run).SerializeToString(),
        "record": run.SerializeToString(),
    }


def _fenced(
    connection: sa.Connection,
    lease: Lease,
    values: dict[str, object],
    *conditions: sa.ColumnElement[bool],
) -> None:
    held = runs.update().where(runs.c.run_id == lease.run_id, runs.c.epoch == lease.epoch)
    if not connection.execute(held.where(*conditions).values(values)).rowcount:
        raise LeaseLostError


def _append(connection: sa.Connection, log: sa.Table, run_id: str, rows: Sequence[Message]) -> int:
    highest = sa.select(sa.func.max(log.c.sequence)).where(log.c.run_id == run_id)
    last: int = connection.scalar(highest) or 0
    for sequence, row in enumerate(rows, last + 1):
        values = {"run_id": run_id, "sequence": sequence, "body": row.SerializeToString()}
        connection.execute(log.insert().values(values))
    return last
