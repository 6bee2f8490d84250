import functools
from collections.abc import AsyncIterator

import grpc

from devfarm.core.layer import Layer, serve_layer
from devfarm.core.rpc.guard import Context
from devfarm.core.rpc.heartbeats import with_heartbeats
from devfarm.execution.worker import Worker
from devfarm.v1 import execution_pb2 as api
from devfarm.v1 import execution_pb2_grpc as stubs


class ExecutionService(stubs.ExecutionServiceServicer):
    def __init__(self, layer: Layer, server: grpc.aio.Server) -> None:
        self._layer = layer
        self._worker = Worker(layer.settings.worker_steps, layer.settings.command_seconds)
        stubs.add_ExecutionServiceServicer_to_server(self, server)

    def Execute(
        self, request: api.ExecuteRequest, context: Context
    ) -> AsyncIterator[api.ExecuteResponse]:
        async def work() -> api.Execution:
            step = functools.partial(self._worker.step, await self._layer.model(request.model))
            return await self._layer.benches.run(step, request)

        return with_heartbeats(api.ExecuteResponse, work())


if __name__ == "__main__":
    serve_layer("execution", ExecutionService, runs_code=True)
