"""The control loop. It owns leases, backoff and checkpoints; a step owns none of them."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from devfarm.core.errors import CannotRunError, FarmError, OutageError
from devfarm.core.settings import Settings
from devfarm.core.tree_cache import TreeCache
from devfarm.reconciler import attempt_steps, planning_steps
from devfarm.reconciler.conclusion import conclude, finish
from devfarm.reconciler.environment_step import prepare_environment
from devfarm.reconciler.events import event
from devfarm.reconciler.layers import Layers
from devfarm.reconciler.next_step import Step, next_step
from devfarm.reconciler.store import Lease, LeaseLostError, Store
from devfarm.reconciler.tree_store import open_base
from devfarm.reconciler.turn import Logbook, Turn
from devfarm.v1.run_pb2 import OUTCOME_ERROR, Run
from devfarm.v1.runs_pb2 import EVENT_KIND_WAITING, Event

STEPS: dict[Step, Callable[[Turn], Awaitable[None]]] = {
    Step.CHECK_READINESS: planning_steps.check_readiness,
    Step.WRITE_TASKS: planning_steps.write_tasks,
    Step.PREPARE_ENVIRONMENT: prepare_environment,
    Step.WRITE_CHECKS: planning_steps.write_checks,
    Step.ADMIT_CHECKS: planning_steps.admit_checks,
    Step.WRITE_RUBRIC: planning_steps.write_rubric,
    Step.EXECUTE: attempt_steps.execute,
    Step.VERIFY: attempt_steps.verify,
    Step.REVIEW: attempt_steps.review,
    Step.CONCLUDE: conclude,
}

# A person at the terminal would rather hear at once that the model was never started.
FIRST_CONTACT_SECONDS = 12
LONGEST_BACKOFF_SECONDS = 30

log = logging.getLogger(__name__)


class Controller:
    def __init__(
        self, store: Store, cache: TreeCache, layers: Layers, settings: Settings, *, own_only: bool
    ) -> None:
        self._store = store
        self._cache = cache
        self._layers = layers
        self._settings = settings
        self._own_only = own_only
        self._driving: dict[str, asyncio.Task[None]] = {}
        self._faults: dict[str, FarmError] = {}
        self.news = asyncio.Event()

    async def resync_forever(self) -> None:
        try:
            while True:
                with suppress(FarmError):  # a store that is down is asked again next time
                    waiting = await asyncio.to_thread(self._store.drivable, own_only=self._own_only)
                    for run_id in set(waiting) - self._driving.keys():
                        self.wake(run_id)
                await asyncio.sleep(self._settings.resync_seconds)
        finally:
            await _stop(*self._driving.values())

    def wake(self, run_id: str) -> None:
        """Drives the run from its last checkpoint, in place of any driver that it has here."""
        task = asyncio.create_task(self._drive(run_id, self._driving.get(run_id)))
        self._driving[run_id] = task
        self._faults.pop(run_id, None)

    def raise_if_stuck(self, run_id: str) -> None:
        """A store that cannot be written cannot hold the news of that either."""
        if run_id in self._faults:
            raise self._faults[run_id]

    async def _drive(self, run_id: str, former: asyncio.Task[None] | None) -> None:
        try:
            await _stop(*filter(None, [former]))
            lease = await asyncio.to_thread(self._store.acquire, run_id, own_only=self._own_only)
            if lease:
                await self._hold(lease)
        except LeaseLostError:
            log.info("run %s: the lease went to another", run_id)
        except FarmError as error:
            log.error("run %s: %s", run_id, error)
            self._faults[run_id] = error
        finally:
            if self._driving.get(run_id) is asyncio.current_task():
                del self._driving[run_id]
            self._announce()

    async def _hold(self, lease: Lease) -> None:
        steps = asyncio.create_task(self._reconcile(lease))
        try:
            while not (
                await asyncio.wait([steps], timeout=min(2, self._settings.lease_seconds / 4))
            )[0]:
                await asyncio.to_thread(self._store.renew, lease)
            steps.result()
        except asyncio.CancelledError:
            await _stop(steps)
            await asyncio.to_thread(self._store.release, lease)
            raise
        finally:
            await _stop(steps)

    async def _reconcile(self, lease: Lease) -> None:
        logbook = Logbook(self._store, lease, self._announce)
        run = await asyncio.to_thread(self._store.load, lease.run_id)
        resumes = lease.starts - 1
        while step := next_step(run):
            news: list[Event] = []
            try:
                if resumes > self._settings.max_resumes:
                    raise CannotRunError(f"resumed {resumes - 1} times without getting any further")
                news = await self._take_patiently(step, run, logbook)
            except LeaseLostError:
                raise
            except (FarmError, OSError) as error:
                finish(run, OUTCOME_ERROR, str(error))
            except Exception as error:
                log.exception("run %s: fault in %s", run.run_id, step.name)
                finish(run, OUTCOME_ERROR, f"the reconciler failed: {error!r}; see the farm's log")
            await asyncio.to_thread(self._store.checkpoint, lease, run, news)
            resumes = 0
            self._announce()

    async def _take_patiently(self, step: Step, run: Run, logbook: Logbook) -> list[Event]:
        """Waits out what is down. A step changes the run only after its call has come back."""
        patience = self._settings.outage_seconds
        answered = run.ready and any(spend.usage.calls for spend in run.spend)
        if run.order.attended and not answered:
            patience = min(patience, FIRST_CONTACT_SECONDS)
        backoff, down_since, told = 0.25, None, ""
        while True:
            try:
                async with open_base(self._cache, self._store, run.order.base.tree_id) as trees:
                    turn = Turn(run, trees, self._layers, logbook)
                    await STEPS[step](turn)
                    return turn.news
            except OutageError as outage:
                down_since = down_since or time.monotonic()
                pause = max(backoff, outage.retry_after)
                if time.monotonic() + pause > down_since + patience:
                    raise
                if str(outage) != told:
                    told = str(outage)
                    await logbook.write([event(EVENT_KIND_WAITING, told)], [])
                await asyncio.sleep(pause)
                backoff = min(backoff * 2, LONGEST_BACKOFF_SECONDS, patience / 6)

    def _announce(self) -> None:
        self.news.set()
        self.news = asyncio.Event()


async def _stop(*tasks: asyncio.Task[None]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
