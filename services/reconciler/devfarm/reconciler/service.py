"""The Runs API."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from devfarm.core.errors import FarmError
from devfarm.core.guard import Context
from devfarm.core.tree_cache import TreeCache
from devfarm.reconciler import amendments
from devfarm.reconciler.controller import Controller
from devfarm.reconciler.intake import take_order
from devfarm.reconciler.layers import NAMES, Layers
from devfarm.reconciler.store import Store
from devfarm.reconciler.tree_store import open_base
from devfarm.v1 import runs_pb2 as api
from devfarm.v1.layer_pb2 import CheckReadinessRequest
from devfarm.v1.run_pb2 import Layer, Run
from devfarm.v1.runs_pb2_grpc import RunServiceServicer

# Another reconciler's news reaches this one only through the store.
_POLL_SECONDS = 0.5


class RunService(RunServiceServicer):
    def __init__(
        self, store: Store, cache: TreeCache, layers: Layers, controller: Controller
    ) -> None:
        self._store = store
        self._cache = cache
        self._layers = layers
        self._controller = controller

    async def SendTree(
        self, request_iterator: AsyncIterator[api.SendTreeRequest], context: Context
    ) -> api.SendTreeResponse:
        tree = await self._cache.receive(request.chunk async for request in request_iterator)
        with self._cache.open(tree) as trees:
            await asyncio.to_thread(self._store.add_tree, trees.chunks(tree))
        return api.SendTreeResponse()

    async def CreateRun(
        self, request: api.CreateRunRequest, context: Context
    ) -> api.CreateRunResponse:
        async with open_base(self._cache, self._store, request.order.base.tree_id) as trees:
            run, news = await asyncio.to_thread(take_order, request.order, trees)
        await asyncio.to_thread(self._store.create, run, news)
        self._controller.wake(run.run_id)
        return api.CreateRunResponse(run_id=run.run_id)

    async def GetRun(self, request: api.GetRunRequest, context: Context) -> api.GetRunResponse:
        run_id = await self._full_id(request.run_id)
        run = await asyncio.to_thread(self._store.load, run_id)
        return api.GetRunResponse(run=run, summary=await self._summary(run_id))

    async def ListRuns(
        self, request: api.ListRunsRequest, context: Context
    ) -> api.ListRunsResponse:
        return api.ListRunsResponse(
            runs=await asyncio.to_thread(self._store.summaries, request.limit or 50)
        )

    async def WatchRun(
        self, request: api.WatchRunRequest, context: Context
    ) -> AsyncIterator[api.WatchRunResponse]:
        run_id, seen = await self._full_id(request.run_id), request.after
        while True:
            news = self._controller.news
            # Read before the events, so that none written with the outcome is missed.
            finished = (await self._summary(run_id)).outcome
            for event in await asyncio.to_thread(self._store.events_after, run_id, seen):
                seen = event.sequence
                yield api.WatchRunResponse(event=event)
            if finished:
                return
            self._controller.raise_if_stuck(run_id)
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), _POLL_SECONDS)

    async def AuditRun(
        self, request: api.AuditRunRequest, context: Context
    ) -> AsyncIterator[api.AuditRunResponse]:
        run_id = await self._full_id(request.run_id)
        for message in await asyncio.to_thread(self._store.sent_messages, run_id):
            yield api.AuditRunResponse(message=message)

    async def ResumeRun(
        self, request: api.ResumeRunRequest, context: Context
    ) -> api.ResumeRunResponse:
        sequence = await self._go_on(request.run_id, lambda run: amendments.resume(run, request))
        return api.ResumeRunResponse(sequence=sequence)

    async def CancelRun(
        self, request: api.CancelRunRequest, context: Context
    ) -> api.CancelRunResponse:
        await self._go_on(request.run_id, amendments.cancel)
        return api.CancelRunResponse()

    async def DropRuns(
        self, request: api.DropRunsRequest, context: Context
    ) -> api.DropRunsResponse:
        raise NotImplementedError

    async def SettleRun(
        self, request: api.SettleRunRequest, context: Context
    ) -> api.SettleRunResponse:
        sequence = await self._go_on(request.run_id, lambda run: amendments.settle(run, request))
        return api.SettleRunResponse(sequence=sequence)

    async def RecordDelivery(
        self, request: api.RecordDeliveryRequest, context: Context
    ) -> api.RecordDeliveryResponse:
        run_id = await self._full_id(request.run_id)
        await asyncio.to_thread(
            self._store.amend, run_id, lambda run: amendments.record_delivery(run, request)
        )
        return api.RecordDeliveryResponse()

    async def CheckFarm(
        self, request: api.CheckFarmRequest, context: Context
    ) -> api.CheckFarmResponse:
        async def health(layer: Layer.ValueType, callee: str) -> api.LayerHealth:
            try:
                ready = await self._layers.check_readiness(
                    layer, CheckReadinessRequest(callee=callee)
                )
            except FarmError as error:
                return api.LayerHealth(layer=layer, problem=str(error))
            return api.LayerHealth(layer=layer, sandbox=ready.sandbox)

        asked = (health(layer, getattr(request, f"{name}_model")) for layer, name in NAMES.items())
        return api.CheckFarmResponse(layers=await asyncio.gather(*asked))

    async def _go_on(self, start: str, change: Callable[[Run], list[api.Event]]) -> int:
        run_id = await self._full_id(start)
        sequence = await asyncio.to_thread(self._store.amend, run_id, change)
        self._controller.wake(run_id)
        return sequence

    async def _full_id(self, start: str) -> str:
        return await asyncio.to_thread(self._store.full_id, start)

    async def _summary(self, run_id: str) -> api.RunSummary:
        return (await asyncio.to_thread(self._store.summaries, 1, run_id))[0]
