from collections.abc import AsyncIterator

import grpc

from devfarm.core.layer import Layer, serve_layer
from devfarm.core.rpc.guard import Context
from devfarm.core.rpc.heartbeats import with_heartbeats
from devfarm.editor.editing import edit_harness
from devfarm.v1 import editor_pb2 as api
from devfarm.v1 import editor_pb2_grpc as stubs


class EditorService(stubs.EditorServiceServicer):
    def __init__(self, layer: Layer, server: grpc.aio.Server) -> None:
        self._layer = layer
        stubs.add_EditorServiceServicer_to_server(self, server)

    def EditHarness(
        self, request: api.EditHarnessRequest, context: Context
    ) -> AsyncIterator[api.EditHarnessResponse]:
        work = self._layer.with_model(request.model, edit_harness, request)
        return with_heartbeats(api.EditHarnessResponse, work)


if __name__ == "__main__":
    serve_layer("editor", EditorService, runs_code=False)
