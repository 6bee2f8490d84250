import functools
from collections.abc import AsyncIterator

import grpc

from devfarm.core.layer import Layer, serve_layer, with_heartbeats
from devfarm.core.rpc.guard import Context
from devfarm.execution.worker import execute
from devfarm.v1 import execution_pb2 as api
from devfarm.v1 import execution_pb2_grpc as stubs


class ExecutionService(stubs.ExecutionServiceServicer):
    def __init__(self, layer: Layer, server: grpc.aio.Server) -> None:
        self._layer = layer
        stubs.add_ExecutionServiceServicer_to_server(self, server)

    def Execute(
        self, request: api.ExecuteRequest, context: Context
    ) -> AsyncIterator[api.ExecuteResponse]:
        work = functools.partial(execute, self._layer.model(request.model))
        return with_heartbeats(api.ExecuteResponse, self._layer.at_workbench(work, request))


if __name__ == "__main__":
    serve_layer("execution", ExecutionService, runs_code=True)
