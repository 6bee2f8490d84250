from collections.abc import AsyncIterator

import grpc

from devfarm.core.layer import Layer, serve_layer
from devfarm.core.rpc.guard import Context
from devfarm.core.rpc.heartbeats import with_heartbeats
from devfarm.planning.asking import has_large_window
from devfarm.planning.checks import write_checks, write_rubric
from devfarm.planning.reproducing import take_step
from devfarm.planning.tasks import write_tasks
from devfarm.v1 import planning_pb2 as api
from devfarm.v1 import planning_pb2_grpc as stubs


class PlanningService(stubs.PlanningServiceServicer):
    def __init__(self, layer: Layer, server: grpc.aio.Server) -> None:
        self._layer = layer
        stubs.add_PlanningServiceServicer_to_server(self, server)

    def WriteTasks(
        self, request: api.WriteTasksRequest, context: Context
    ) -> AsyncIterator[api.WriteTasksResponse]:
        async def work() -> api.WrittenTasks:
            model = await self._layer.model(request.model) if request.model else None
            async with self._layer.trees.opened(request.tree_id) as trees:
                return await write_tasks(model, trees, request)

        return with_heartbeats(api.WriteTasksResponse, work())

    def WriteChecks(
        self, request: api.WriteChecksRequest, context: Context
    ) -> AsyncIterator[api.WriteChecksResponse]:
        async def work() -> api.WrittenChecks:
            model = await self._layer.model(request.model)
            if not (request.tree_id and await has_large_window(model)):
                return await write_checks(model, request)
            async with self._layer.trees.opened(request.tree_id) as trees:
                return await take_step(model, trees, request)

        return with_heartbeats(api.WriteChecksResponse, work())

    def WriteRubric(
        self, request: api.WriteRubricRequest, context: Context
    ) -> AsyncIterator[api.WriteRubricResponse]:
        work = self._layer.with_model(request.model, write_rubric, request)
        return with_heartbeats(api.WriteRubricResponse, work)


if __name__ == "__main__":
    serve_layer("planning", PlanningService, runs_code=False)
