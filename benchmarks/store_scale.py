"""What `list` and one pass of the loop cost as runs pile up: python -m benchmarks.store_scale

The work is counted, as well as timed, so that a busy machine cannot blur it: the steps of SQLite's
virtual machine, or the pages that PostgreSQL touches.
"""

import asyncio
import secrets
import statistics
import tempfile
import time

import sqlalchemy as sa

from devfarm.core.settings import Settings
from devfarm.reconciler.store import schema
from devfarm.reconciler.store.database import open_database
from devfarm.reconciler.store.dialects import dialect_for
from devfarm.reconciler.store.leases import Leases
from devfarm.reconciler.store.runs import Store
from devfarm.v1.run_pb2 import OUTCOME_PASSED, Run
from tests.postgres import Postgres

SIZES, UNFINISHED, REPEATS = (100, 10_000), 5, 50
TREE = "a" * 40


async def add_run(store, **fields):
    run = Run(
        run_id=secrets.token_hex(6),
        order={"base": {"tree_id": TREE}, "spec_text": secrets.token_hex(2000)},
        **fields,
    )
    run.created_at.GetCurrentTime()
    await store.create(run, [])
    await store.checkpoint(await store.leases.acquire(run.run_id), run, [])
    return run.run_id


def copy_run(connection, run_id, times):
    ids = [secrets.token_hex(6) for _ in range(times)]
    for key in (schema.leases.c.subject, schema.runs.c.run_id):
        row = connection.execute(key.table.select().where(key == run_id)).mappings().one()
        connection.execute(key.table.insert(), [{**row, key.name: each} for each in ids])
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("ANALYZE")  # as autovacuum would have by now


async def work_of(database, action):
    work = 0

    def count_step():
        nonlocal work
        work += 1

    def count(connection, cursor, statement, parameters, *_):
        nonlocal work
        if connection.dialect.name == "sqlite":
            cursor.connection.set_progress_handler(count_step, 1)
            return
        explain = f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {statement}"
        plan = cursor.connection.execute(explain, parameters).fetchone()[0][0]["Plan"]
        work += plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]

    engine = database.dialect.engine
    sa.event.listen(engine, "before_cursor_execute", count)
    await action()
    sa.event.remove(engine, "before_cursor_execute", count)
    engine.dispose()
    return work


async def cpu_milliseconds(action):
    samples = []
    for _ in range(REPEATS):
        began = time.process_time()
        await action()
        samples.append(time.process_time() - began)
    return statistics.median(samples) * 1000


async def measure(url, size):
    async with open_database(dialect_for(Settings(database_url=url))) as db:
        store = Store(Leases(db, "benchmark", 120))
        await db.run(
            lambda connection: connection.execute(schema.trees.insert(), {"tree_id": TREE})
        )
        finished = await add_run(store, outcome=OUTCOME_PASSED)
        for _ in range(UNFINISHED):
            await add_run(store)
        await db.run(lambda connection: copy_run(connection, finished, size - 1))

        async def listing():
            assert len(await store.newest(50)) == 50

        async def loop():
            assert len(await store.drivable()) == len(await store.leases.renew()) == UNFINISHED

        for action in (listing, loop):
            cpu, work = await cpu_milliseconds(action), await work_of(db, action)
            print(
                f"{url.partition(':')[0]:<10} {action.__name__:<7} {size:>6} {cpu:6.2f} {work:>6}"
            )


if __name__ == "__main__":
    print("store      action    runs CPU ms   work")
    with Postgres() as server, tempfile.TemporaryDirectory() as folder:
        for runs in SIZES:
            asyncio.run(measure(f"sqlite:///{folder}/{runs}.db", runs))
        for runs in SIZES:
            asyncio.run(measure(server.new_database(), runs))
