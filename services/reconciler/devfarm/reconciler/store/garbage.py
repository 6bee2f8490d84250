"""Drops old runs, and the trees that only they needed."""

from contextlib import suppress

import sqlalchemy as sa

from devfarm.reconciler.store.ledger import Ledger
from devfarm.reconciler.store.runs import Store
from devfarm.reconciler.store.schema import case_trees, leases, runs, trees
from devfarm.v1.runs_pb2 import DropRunsResponse

# So that no transaction keeps running work from its checkpoints for long.
_BATCH = 100


async def drop_runs(store: Store, before: float) -> DropRunsResponse:
    database = store.database
    old = (runs.c.finished_at < before) & runs.c.run_id.not_in(await Ledger(store).passed())
    due = sa.select(runs.c.run_id).where(old, ~runs.c.undelivered).limit(_BATCH)
    # A run goes with its lease. One that was resumed just now has an unfinished lease.
    drop = leases.delete().where(leases.c.subject.in_(due), ~leases.c.unfinished)
    dropped = 0
    while batch := await database.rows(drop.returning(leases.c.subject)):
        dropped += len(batch)

    uses = (sa.exists().where(user.c.tree_id == trees.c.tree_id) for user in (runs, case_trees))
    # A clash means that a new run has just taken one of them; the next time will do.
    with suppress(sa.exc.IntegrityError):
        await database.rows(trees.delete().where(~sa.or_(*uses)))
    await database.run(database.dialect.give_space_back)

    undelivered = await database.rows(sa.select(runs.c.run_id).where(old, runs.c.undelivered))
    return DropRunsResponse(dropped=dropped, undelivered=len(undelivered))
