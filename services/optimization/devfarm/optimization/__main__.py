import asyncio
from collections.abc import AsyncIterator

import grpc

from devfarm.core.layer import Layer, serve_layer
from devfarm.core.rpc.guard import Context
from devfarm.core.rpc.heartbeats import with_heartbeats
from devfarm.optimization.procedure import advise
from devfarm.v1 import optimization_pb2 as api
from devfarm.v1 import optimization_pb2_grpc as stubs


class OptimizationService(stubs.OptimizationServiceServicer):
    def __init__(self, layer: Layer, server: grpc.aio.Server) -> None:
        stubs.add_OptimizationServiceServicer_to_server(self, server)

    def Advise(
        self, request: api.AdviseRequest, context: Context
    ) -> AsyncIterator[api.AdviseResponse]:
        return with_heartbeats(api.AdviseResponse, asyncio.to_thread(advise, request))


if __name__ == "__main__":
    serve_layer("optimization", OptimizationService, runs_code=False)
