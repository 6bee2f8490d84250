"""What the store knows of improvements, beyond what it knows of any run."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import sqlalchemy as sa

from devfarm.reconciler.store.runs import Store
from devfarm.reconciler.store.schema import IS_ORDINARY, case_trees, decisions, improvements, runs
from devfarm.v1.improvements_pb2 import Decision
from devfarm.v1.run_pb2 import OUTCOME_PASSED, RUN_KIND_PROTECTION, Run
from devfarm.v1.runs_pb2 import Event, RunSummary


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def create(self, run: Run, news: Sequence[Event]) -> None:
        def register(connection: sa.Connection) -> None:
            row = {"run_id": run.run_id, "protecting": run.kind == RUN_KIND_PROTECTION}
            connection.execute(improvements.insert(), row)
            for tree in {case.start.order.base.tree_id for case in run.improvement.cases}:
                connection.execute(case_trees.insert(), {"run_id": run.run_id, "tree_id": tree})

        await self._store.create(run, news, register)

    async def ordinary_runs(self) -> list[RunSummary]:
        return await self._store.summaries(IS_ORDINARY)

    async def proposals(self) -> list[Run]:
        return [await self._store.load(n) for n in await self.passed(~improvements.c.protecting)]

    async def protections(self) -> list[Run]:
        return [await self._store.load(n) for n in await self.passed(improvements.c.protecting)]

    async def passed(self, *which: sa.ColumnElement[bool]) -> list[str]:
        """Each is a proposal or a protected case, and so is kept for good."""
        chosen = runs.c.run_id.in_(sa.select(improvements.c.run_id).where(*which))
        found = await self._store.summaries(chosen)
        return [each.run_id for each in found if each.outcome == OUTCOME_PASSED]

    async def decisions(self) -> list[Decision]:
        query = sa.select(decisions.c.body).order_by(decisions.c.sequence)
        return await self._store.database.messages(Decision, query)

    async def add_decision(self, decide: Callable[[Sequence[Decision]], Decision]) -> Decision:
        """Of two made at once only one gets the next place, and the other is made again."""
        earlier = await self.decisions()
        while True:
            decision = decide(earlier)
            row = {"sequence": len(earlier) + 1, "body": decision.SerializeToString()}
            with suppress(sa.exc.IntegrityError):
                await self._store.database.rows(decisions.insert().values(row))
            if decision in (earlier := await self.decisions()):
                return decision
