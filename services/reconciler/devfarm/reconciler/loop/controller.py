"""The control loop: a driver for each run that this reconciler holds, for as long as it does."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from devfarm.core.errors import FarmError
from devfarm.reconciler.loop.driver import Driver, Facilities
from devfarm.reconciler.store.database import StoreError
from devfarm.reconciler.store.leases import Lease, LeaseLostError

log = logging.getLogger(__name__)


class Controller:
    def __init__(self, farm: Facilities) -> None:
        self._farm = farm
        self._leases = farm.store.leases
        self._driving: dict[str, asyncio.Task[None]] = {}
        self._held: dict[Lease, asyncio.Task[None]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loops = [
            asyncio.create_task(loop())
            for loop in (self._resync_forever, self._renew_forever, self._farm.lines.admit_forever)
        ]
        try:
            yield
        finally:
            await _stop(*loops, *self._driving.values())
            with suppress(StoreError):  # then the leases run out instead
                await self._leases.release()

    def wake(self, run_id: str) -> None:
        """Drives the run from its last checkpoint, in place of any driver that it has here."""
        self._driving[run_id] = asyncio.create_task(self._drive(run_id, self._driving.get(run_id)))
        self._farm.bulletin.announce(run_id)

    def drives(self, run_id: str) -> bool:
        return run_id in self._driving

    def ensure_driven(self, run_id: str) -> None:
        if not self.drives(run_id):
            self.wake(run_id)

    async def _resync_forever(self) -> None:
        while True:
            with suppress(StoreError):
                for run_id in await self._farm.store.drivable():
                    self.ensure_driven(run_id)
            await asyncio.sleep(self._farm.settings.resync_seconds)

    async def _renew_forever(self) -> None:
        while True:
            await asyncio.sleep(self._leases.renewal_seconds)
            held = set(self._held)
            with suppress(StoreError):
                for lost in held - await self._leases.renew():
                    # Not if it has ended in the meantime.
                    if driver := self._held.get(lost):
                        log.info("run %s: the lease went to another", lost.subject)
                        driver.cancel()

    async def _drive(self, run_id: str, former: asyncio.Task[None] | None) -> None:
        this, lease = asyncio.current_task(), None
        assert this is not None
        try:
            await _stop(*filter(None, [former]))
            if lease := await self._leases.acquire(run_id):
                self._held[lease] = this
                await Driver(self._farm, lease).drive()
        except LeaseLostError:
            log.info("run %s: the lease went to another", run_id)
        except FarmError as error:
            # The run is still this reconciler's, so the next resync takes it up again.
            self._farm.bulletin.report_fault(run_id, error)
        finally:
            if lease:
                del self._held[lease]
            if self._driving.get(run_id) is this:
                del self._driving[run_id]
            self._farm.bulletin.wake_watchers(run_id)


async def _stop(*tasks: asyncio.Task[None]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
