"""Drops old runs, and the trees that only they needed."""

from contextlib import suppress

import sqlalchemy as sa

from devfarm.reconciler.store.database import Database
from devfarm.reconciler.store.ledger import passed_improvements
from devfarm.reconciler.store.schema import case_trees, leases, runs, trees
from devfarm.v1.runs_pb2 import DropRunsResponse

# So that no transaction keeps running work from its checkpoints for long.
_BATCH = 100


async def drop_runs(database: Database, before: float) -> DropRunsResponse:
    old = (runs.c.finished_at < before) & runs.c.run_id.not_in(
        await database.run(passed_improvements)
    )
    due = sa.select(runs.c.run_id).where(old, ~runs.c.undelivered).limit(_BATCH)
    # A run goes with its lease. One that was resumed just now has an unfinished lease.
    drop = leases.delete().where(leases.c.subject.in_(due), ~leases.c.unfinished)
    dropped = 0
    while count := await database.run(lambda connection: connection.execute(drop).rowcount):
        dropped += count

    uses = (sa.exists().where(user.c.tree_id == trees.c.tree_id) for user in (runs, case_trees))
    unused = trees.delete().where(~sa.or_(*uses))
    # A clash means that a new run has just taken one of them; the next time will do.
    with suppress(sa.exc.IntegrityError):
        await database.run(lambda connection: connection.execute(unused))
    await database.run(database.dialect.give_space_back)

    kept = sa.select(sa.func.count()).where(old, runs.c.undelivered)
    undelivered = await database.run(lambda connection: connection.execute(kept).scalar_one())
    return DropRunsResponse(dropped=dropped, undelivered=undelivered)
