"""What the store knows of improvements, beyond what it knows of any run."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import sqlalchemy as sa

from devfarm.reconciler.store.runs import Store
from devfarm.reconciler.store.schema import IS_ORDINARY, case_trees, decisions, improvements, runs
from devfarm.v1.improvements_pb2 import Decision
from devfarm.v1.run_pb2 import OUTCOME_PASSED, Run
from devfarm.v1.runs_pb2 import Event, RunSummary


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._transact = store.database.run

    async def create(self, run: Run, news: Sequence[Event]) -> None:
        def register(connection: sa.Connection) -> None:
            row = {"run_id": run.run_id, "protecting": run.improvement.protecting}
            connection.execute(improvements.insert(), row)
            for tree in {case.start.order.base.tree_id for case in run.improvement.cases}:
                connection.execute(case_trees.insert(), {"run_id": run.run_id, "tree_id": tree})

        await self._store.create(run, news, register)

    async def ordinary_runs(self) -> list[RunSummary]:
        return await self._transact(lambda connection: _summaries(connection, IS_ORDINARY))

    async def proposals(self) -> list[Run]:
        return await self._passed(~improvements.c.protecting)

    async def protections(self) -> list[Run]:
        return await self._passed(improvements.c.protecting)

    async def decisions(self) -> list[Decision]:
        query = sa.select(decisions.c.body).order_by(decisions.c.sequence)
        return await self._transact(lambda c: list(map(Decision.FromString, c.scalars(query))))

    async def add_decision(self, decide: Callable[[Sequence[Decision]], Decision]) -> Decision:
        """Of two made at once only one gets the next place, and the other is made again."""
        earlier = await self.decisions()
        while True:
            decision = decide(earlier)
            row = {"sequence": len(earlier) + 1, "body": decision.SerializeToString()}
            with suppress(sa.exc.IntegrityError):
                await self._insert_decision(row)
            if decision in (earlier := await self.decisions()):
                return decision

    async def _insert_decision(self, row: dict[str, object]) -> None:
        await self._transact(lambda connection: connection.execute(decisions.insert(), row))

    async def _passed(self, which: sa.ColumnElement[bool]) -> list[Run]:
        run_ids = await self._transact(lambda connection: passed_improvements(connection, which))
        return [await self._store.load(run_id) for run_id in run_ids]


def passed_improvements(connection: sa.Connection, *which: sa.ColumnElement[bool]) -> list[str]:
    """Each is a proposal or a protected case, and so is kept for good."""
    chosen = runs.c.run_id.in_(sa.select(improvements.c.run_id).where(*which))
    return [
        each.run_id for each in _summaries(connection, chosen) if each.outcome == OUTCOME_PASSED
    ]


def _summaries(connection: sa.Connection, which: sa.ColumnElement[bool]) -> list[RunSummary]:
    """Newest first."""
    query = sa.select(runs.c.summary).where(which).order_by(runs.c.created_at.desc())
    return list(map(RunSummary.FromString, connection.scalars(query)))
