from collections.abc import AsyncIterator

import grpc

from devfarm.core.context import Mapper
from devfarm.core.layer import Layer, serve_layer, with_heartbeats
from devfarm.core.rpc.guard import Context
from devfarm.core.settings import home
from devfarm.planning.checks import write_checks
from devfarm.planning.rubric import write_rubric
from devfarm.planning.tasks import write_tasks
from devfarm.v1 import planning_pb2 as api
from devfarm.v1 import planning_pb2_grpc as stubs


class PlanningService(stubs.PlanningServiceServicer):
    def __init__(self, layer: Layer, server: grpc.aio.Server) -> None:
        self._layer = layer
        self._mapper = Mapper(home() / "cache" / "planning-symbols")
        stubs.add_PlanningServiceServicer_to_server(self, server)

    def WriteTasks(
        self, request: api.WriteTasksRequest, context: Context
    ) -> AsyncIterator[api.WriteTasksResponse]:
        async def work() -> api.WrittenTasks:
            model = self._layer.model(request.model) if request.model else None
            with self._layer.trees.open(request.tree_id) as trees:
                return await write_tasks(model, self._mapper, trees, request)

        return with_heartbeats(api.WriteTasksResponse, work())

    def WriteChecks(
        self, request: api.WriteChecksRequest, context: Context
    ) -> AsyncIterator[api.WriteChecksResponse]:
        return with_heartbeats(
            api.WriteChecksResponse, write_checks(self._layer.model(request.model), request)
        )

    def WriteRubric(
        self, request: api.WriteRubricRequest, context: Context
    ) -> AsyncIterator[api.WriteRubricResponse]:
        return with_heartbeats(
            api.WriteRubricResponse, write_rubric(self._layer.model(request.model), request)
        )


if __name__ == "__main__":
    serve_layer("planning", PlanningService, runs_code=False)
