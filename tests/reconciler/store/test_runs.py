"""Here on SQLite; tests/system holds PostgreSQL to the same."""

import asyncio
import secrets
import subprocess
import sys
import time
from contextlib import AsyncExitStack

import pytest
import sqlalchemy as sa
from alembic import command, config
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from devfarm.core.errors import CannotRunError, InputError, MissingTreeError
from devfarm.core.settings import Settings
from devfarm.reconciler.rules.events import finish
from devfarm.reconciler.store import schema
from devfarm.reconciler.store.database import MIGRATIONS, open_database
from devfarm.reconciler.store.dialects import dialect_for
from devfarm.reconciler.store.garbage import drop_runs
from devfarm.reconciler.store.leases import LeaseLostError, Leases
from devfarm.reconciler.store.model_lines import ModelLines
from devfarm.reconciler.store.runs import Store
from devfarm.v1.run_pb2 import (
    OUTCOME_ERROR,
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    RUN_KIND_CODE,
    RUN_KIND_IMPROVEMENT,
    RUN_KIND_PATCH,
    RUN_KIND_PLAN,
    RUN_KIND_PROTECTION,
    Run,
)
from devfarm.v1.runs_pb2 import Event, RunSummary

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/store/devfarm.db"


@pytest.fixture
async def store_of(database_url):
    """Opens the one store as another reconciler would."""
    async with AsyncExitStack() as stack:

        async def open_store(owner, **options):
            dialect = dialect_for(Settings(database_url=database_url))
            database = await stack.enter_async_context(open_database(dialect))
            return Store(Leases(database, owner, 1000, **options))

        yield open_store


async def sql(store, statement):
    def execute(connection):
        result = connection.execute(statement)
        return result.all() if result.returns_rows else None

    return await store.database.run(execute)


async def new_run(store, tree="a" * 40, run_id=None, **fields):
    if (tree,) not in await sql(store, schema.trees.select()):
        await sql(store, schema.trees.insert().values(tree_id=tree))
        await sql(store, schema.tree_chunks.insert().values(tree_id=tree, position=0, data=b"pack"))
    fields = {"kind": RUN_KIND_CODE, "order": {"base": {"tree_id": tree}}} | fields
    run = Run(run_id=run_id or secrets.token_hex(6), **fields)
    run.created_at.GetCurrentTime()
    await store.create(run, [Event(text="made")])
    return run


async def finished_run(store, outcome=OUTCOME_FAILED, **fields):
    run = await new_run(store, **fields)
    finish(run, outcome, "it ended")
    await store.checkpoint(await store.leases.acquire(run.run_id), run, [])
    return run


async def let_time_pass(store, seconds):
    times = (schema.leases.c.expires_at, schema.leases.c.renewed_at)
    await sql(store, schema.leases.update().values({each: each - seconds for each in times}))


async def story(store, run):
    return [(each.sequence, each.text) for each in await store.events_after(run.run_id, 0)]


def layout(connection):
    """All that the database says of its tables, and the stamp."""
    inspector = sa.inspect(connection)
    kinds = ("columns", "pk_constraint", "foreign_keys", "indexes", "unique_constraints")
    said = {
        (table, kind): repr(getattr(inspector, f"get_{kind}")(table))
        for table in inspector.get_table_names()
        for kind in (*kinds, "check_constraints")
    }
    return said, connection.execute(schema.stamp.select()).all()


def migrate_from_nothing(connection, revision):
    schema.metadata.drop_all(connection)
    schema.stamp.drop(connection)
    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(MIGRATIONS))
    command.upgrade(settings, revision)


@pytest.mark.parametrize("revision", ["0001", "head"])
async def test_a_new_store_is_the_same_as_a_migrated_one(store_of, revision):
    database = (await store_of("a")).database
    created = await database.run(layout)

    await database.run(lambda connection: migrate_from_nothing(connection, revision))

    assert await (await store_of("b")).database.run(layout) == created


OPENING = """
import asyncio, sys
from devfarm.core.settings import Settings
from devfarm.reconciler.store.database import open_database
from devfarm.reconciler.store.dialects import dialect_for

async def main():
    print(flush=True)
    settings = Settings(database_url=input())
    for _ in ("new", "up to date"):
        async with open_database(dialect_for(settings)):
            print("alembic" in sys.modules)

asyncio.run(main())
"""


async def test_processes_that_race_to_make_a_store_need_no_alembic(store_of, database_url):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    racers = [subprocess.Popen([sys.executable, "-c", OPENING], **pipes) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        print(database_url, file=racer.stdin, flush=True)

    assert [racer.communicate()[0].split() for racer in racers] == [["False", "False"]] * 3
    assert await sql(await store_of("a"), schema.stamp.select()) == [(schema.REVISION,)]


BASE = {"base": {"tree_id": "a" * 40}}


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({}, RUN_KIND_CODE),
        ({"order": BASE | {"plan_only": True}}, RUN_KIND_PLAN),
        ({"order": BASE | {"patch": b""}}, RUN_KIND_PATCH),
        ({"improvement": {}}, RUN_KIND_IMPROVEMENT),
        ({"improvement": {"protecting": True}}, RUN_KIND_PROTECTION),
    ],
)
async def test_a_run_that_was_stored_without_a_kind_opens_with_one(store_of, fields, kind):
    store = await store_of("a")
    run = await new_run(store, kind=None, **fields)

    assert (await store.load(run.run_id)).kind == kind


async def test_a_summary_that_was_stored_without_the_field_says_that_it_was_cancelled(store_of):
    store = await store_of("a")
    run = await finished_run(store, OUTCOME_ERROR)
    assert not (await store.summary(run.run_id)).cancelled
    as_released = RunSummary(outcome=OUTCOME_ERROR, reason="the run was cancelled")
    await sql(store, schema.runs.update().values(summary=as_released.SerializeToString()))

    assert (await store.summary(run.run_id)).cancelled


async def test_the_runs_inside_a_stored_improvement_open_with_a_kind(store_of):
    store = await store_of("a")
    stored = {"cases": [{"start": {"order": BASE}}], "probe": {"order": BASE}}
    run = await new_run(store, kind=None, improvement=stored)

    opened = (await store.load(run.run_id)).improvement

    assert (opened.cases[0].start.kind, opened.probe.kind) == (RUN_KIND_CODE, RUN_KIND_CODE)


async def test_the_migrations_make_the_schema(store_of):
    store = await store_of("a")
    await store.database.run(lambda connection: migrate_from_nothing(connection, "head"))

    differences = await store.database.run(
        lambda connection: compare_metadata(MigrationContext.configure(connection), schema.metadata)
    )

    assert differences == []
    assert ScriptDirectory(str(MIGRATIONS)).get_heads() == [schema.REVISION]


async def test_a_later_releases_store_is_refused(store_of):
    await sql(await store_of("a"), sa.text("UPDATE alembic_version SET version_num = '9999'"))

    with pytest.raises(CannotRunError, match="written by a later release; upgrade devfarm"):
        await store_of("b")


async def test_a_run_is_taken_over_only_once_its_lease_has_run_out(store_of):
    first, second = await store_of("a"), await store_of("b")
    run = await new_run(first)

    await let_time_pass(first, 900)
    assert await second.drivable() == []
    assert await second.leases.acquire(run.run_id) is None
    assert not (await second.summary(run.run_id)).paused

    await let_time_pass(first, 200)
    assert await second.drivable() == [run.run_id]
    assert (await second.summary(run.run_id)).paused
    assert await second.leases.acquire(run.run_id)


async def test_renewing_keeps_a_lease(store_of):
    first, second = await store_of("a"), await store_of("b")
    lease = await first.leases.acquire((await new_run(first)).run_id)
    await let_time_pass(first, 1100)

    assert await first.leases.renew() == {lease}
    assert await second.drivable() == []


async def test_a_replicas_own_clock_decides_nothing(store_of, monkeypatch):
    first, second = await store_of("a"), await store_of("b")
    await new_run(first)
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 86400)

    assert await second.drivable() == []


async def test_of_many_that_race_for_a_lease_one_gets_it(store_of):
    stores = [await store_of(owner) for owner in "abcde"]
    run = await new_run(stores[0])
    await stores[0].leases.release()

    leases = await asyncio.gather(*(store.leases.acquire(run.run_id) for store in stores[1:]))

    assert len(list(filter(None, leases))) == 1


async def test_a_private_farm_leaves_the_runs_of_others_alone(store_of):
    other, private = await store_of("a"), await store_of("b", own_only=True)
    await new_run(other)
    own = await new_run(private)
    await other.leases.release()
    await private.leases.release()

    assert await private.drivable() == [own.run_id]


async def test_a_holder_that_was_fenced_off_writes_nothing(store_of):
    first, second = await store_of("a"), await store_of("b")
    run = await new_run(first)
    stale = await first.leases.acquire(run.run_id)
    await second.amend(run.run_id, lambda _: [Event(text="resumed")])

    run.reason = "too late"
    with pytest.raises(LeaseLostError):
        await first.checkpoint(stale, run, [Event(text="too late")])
    with pytest.raises(LeaseLostError):
        await first.log(stale, [Event(text="too late")])

    assert await first.leases.renew() == set()
    assert (await second.load(run.run_id)).reason == ""
    assert await story(second, run) == [(1, "made"), (2, "resumed")]


async def test_an_amendment_that_is_refused_leaves_the_driver_its_lease(store_of):
    store = await store_of("a")
    run = await new_run(store)
    lease = await store.leases.acquire(run.run_id)

    def refuse(_):
        raise InputError("no")

    with pytest.raises(InputError):
        await store.amend(run.run_id, refuse)

    assert await store.leases.renew() == {lease}


async def test_a_write_that_is_repeated_after_its_commit_is_made_once(store_of):
    store = await store_of("a")
    run = await new_run(store)
    lease, once = await store.leases.acquire(run.run_id), store.database.run

    async def twice(work):
        await once(work)
        return await once(work)

    store.database.run = twice
    await store.create(run, [Event(text="made")])
    await store.log(lease, [Event(text="started")])
    await store.checkpoint(lease, run, [Event(text="done")])
    await store.amend(run.run_id, lambda _: [Event(text="resumed")])

    assert await story(store, run) == [(1, "made"), (2, "started"), (3, "done"), (4, "resumed")]


async def test_only_a_step_that_was_cut_short_counts_as_an_interruption(store_of):
    store = await store_of("a")
    run = await new_run(store)

    async def taken_again(**state):
        await store.leases.write(await store.leases.acquire(run.run_id), state)
        return await store.leases.acquire(run.run_id)

    assert (await taken_again(working=False)).interruptions == 0
    assert (await taken_again(working=True)).interruptions == 1
    lease = await taken_again(working=True)
    assert lease.interruptions == 2
    await store.checkpoint(lease, run, [])
    assert (await store.leases.acquire(run.run_id)).interruptions == 0


async def test_a_run_is_found_by_the_start_of_its_id_however_it_is_typed(store_of):
    store = await store_of("a")
    for run_id in ("abc000000000", "abd000000000"):
        await new_run(store, run_id=run_id)

    assert await store.full_id(" ABC ") == "abc000000000"
    with pytest.raises(InputError, match="more than one run"):
        await store.full_id("ab")
    for start in ("", "%", "a\0", "-", "abe"):
        with pytest.raises(InputError, match="there is no run"):
            await store.full_id(start)


async def test_gc_drops_old_runs_and_keeps_all_that_is_still_needed(store_of):
    store = await store_of("a")
    delivery = {"branch": "agent/one", "delivered_commit": "c"}
    await finished_run(store, tree="1" * 40)
    await finished_run(store, OUTCOME_PASSED, tree="2" * 40, delivery=delivery)
    undelivered = await finished_run(store, OUTCOME_PASSED, delivery={"branch": "agent/two"})
    unfinished = await new_run(store, tree="2" * 40)
    before = time.time()
    recent = await finished_run(store)

    done = await drop_runs(store, before)

    kept = [run.run_id for run in (recent, unfinished, undelivered)]
    assert (done.dropped, done.undelivered) == (2, 1)
    assert [each.run_id for each in await store.newest(10)] == kept
    assert {row.run_id for row in await sql(store, schema.events.select())} == set(kept)
    chunks = await sql(store, schema.tree_chunks.select())
    assert {row.tree_id for row in chunks} == {"2" * 40, "a" * 40}
    with pytest.raises(MissingTreeError):
        await store.create(Run(run_id="0" * 12, order={"base": {"tree_id": "1" * 40}}), [])


@pytest.fixture
async def line_of():
    """Puts a new run of the store's in line, and returns once it has its turn or has to wait."""
    lines, tasks = {}, []

    async def join(store, model="ollama:coder"):
        if store not in lines:
            lines[store] = ModelLines(store.leases, calls_per_model=2)
            tasks.append(asyncio.create_task(lines[store].admit_forever()))
        run = await new_run(store)
        lease = await store.leases.acquire(run.run_id)
        tasks.append(asyncio.create_task(lines[store].wait_for_turn(lease, model, _say_nothing)))
        placed = schema.leases.select().filter_by(subject=run.run_id, model=model)
        while not await sql(store, placed):
            await asyncio.sleep(0.01)
        return tasks[-1], lambda: store.checkpoint(lease, run, [])

    yield join
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def _say_nothing():
    pass


async def have_turns(*tasks):
    await asyncio.wait_for(asyncio.gather(*tasks), 120)


async def test_a_model_is_called_by_a_few_at_a_time_in_the_order_they_came(store_of, line_of):
    first, second = await store_of("a"), await store_of("b")
    places = [await line_of(store) for store in (first, second, second, first)]
    (one, leave), (two, _), (three, _), (four, _) = places
    elsewhere, _ = await line_of(first, "ollama:planner")

    await have_turns(one, two, elsewhere)
    assert (three.done(), four.done()) == (False, False)

    await leave()
    await have_turns(three, (await line_of(first, "ollama:reviewer"))[0])
    assert not four.done()


async def test_a_dead_reconcilers_turns_lapse_before_its_leases_do(store_of, line_of):
    dead, alive = await store_of("a"), await store_of("b")
    await have_turns((await line_of(dead))[0], (await line_of(dead))[0])
    waiting, _ = await line_of(alive)

    await let_time_pass(dead, 30)
    await alive.leases.renew()

    await have_turns(waiting)
    assert len(await alive.drivable()) == 1
