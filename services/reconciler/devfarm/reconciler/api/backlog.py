"""What is waiting, read from the store at each scrape. Every replica reports the same."""

import asyncio
import time
from collections.abc import Iterable

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from devfarm.reconciler.improving.proposals import state_of
from devfarm.reconciler.store.database import StoreError
from devfarm.reconciler.store.leases import UNFINISHED
from devfarm.reconciler.store.ledger import Ledger
from devfarm.reconciler.store.runs import Store
from devfarm.reconciler.store.schema import events, leases
from devfarm.v1.improvements_pb2 import PROPOSAL_STATE_PENDING
from devfarm.v1.runs_pb2 import Event

# Well within the 10 s that Prometheus gives a scrape.
_PATIENCE_SECONDS = 5


class Backlog(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store
        self._loop = asyncio.get_running_loop()

    def describe(self) -> Iterable[Metric]:
        """Without this, registering it would collect it, and wait for the loop from within."""
        return []

    def collect(self) -> Iterable[Metric]:
        reading = asyncio.run_coroutine_threadsafe(self._read(), self._loop)
        try:
            found = reading.result(_PATIENCE_SECONDS)
        except (TimeoutError, StoreError):
            reading.cancel()
            found = []
        up = GaugeMetricFamily("devfarm_store_up", "Whether the store answered.", int(bool(found)))
        return [up, *found]

    async def _read(self) -> list[Metric]:
        depth = GaugeMetricFamily("devfarm_queue_runs", "Runs with no outcome.", labels=["state"])
        age = GaugeMetricFamily(
            "devfarm_queue_age_seconds",
            "The longest that any of them has gone without an event.",
            labels=["state"],
        )
        for state, ages in (await self._store.database.run(self._ages, patience=0)).items():
            depth.add_metric([state], len(ages))
            age.add_metric([state], max([0, *ages]))
        waiting = GaugeMetricFamily(
            "devfarm_proposals_waiting", "Proposals that could be approved.", await self._pending()
        )
        return [depth, age, waiting]

    def _ages(self, connection: sa.Connection) -> dict[str, list[float]]:
        own_events = sa.select(events.c.body).where(events.c.run_id == leases.c.subject)
        last_event = own_events.order_by(events.c.sequence.desc()).limit(1).scalar_subquery()
        state = sa.case(
            (self._store.leases.abandoned(), "paused"),
            (leases.c.working, "working"),
            else_="waiting",
        )
        ages: dict[str, list[float]] = {"working": [], "waiting": [], "paused": []}
        for word, body in connection.execute(sa.select(state, last_event).where(UNFINISHED)):
            ages[word].append(time.time() - Event.FromString(body).time.ToMicroseconds() / 1e6)
        return ages

    async def _pending(self) -> int:
        ledger = Ledger(self._store)
        decisions = await ledger.decisions()
        states = [state_of(run, decisions) for run in await ledger.proposals()]
        return states.count(PROPOSAL_STATE_PENDING)
