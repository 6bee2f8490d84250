from collections.abc import AsyncIterator

import grpc

from devfarm.core.guard import Context
from devfarm.core.layer import Layer, serve_layer, with_heartbeats
from devfarm.v1 import verification_pb2 as api
from devfarm.v1 import verification_pb2_grpc as stubs
from devfarm.verification.admission import admit
from devfarm.verification.reviewer import review
from devfarm.verification.verifier import Verifier


class VerificationService(stubs.VerificationServiceServicer):
    def __init__(self, layer: Layer, server: grpc.aio.Server) -> None:
        self._layer = layer
        self._verifier = Verifier(layer.settings.suite_seconds)
        stubs.add_VerificationServiceServicer_to_server(self, server)

    def Verify(
        self, request: api.VerifyRequest, context: Context
    ) -> AsyncIterator[api.VerifyResponse]:
        return with_heartbeats(
            api.VerifyResponse, self._layer.at_workbench(self._verifier.verify, request)
        )

    def AdmitChecks(
        self, request: api.AdmitChecksRequest, context: Context
    ) -> AsyncIterator[api.AdmitChecksResponse]:
        return with_heartbeats(api.AdmitChecksResponse, self._layer.at_workbench(admit, request))

    def PrepareEnvironment(
        self, request: api.PrepareEnvironmentRequest, context: Context
    ) -> AsyncIterator[api.PrepareEnvironmentResponse]:
        return with_heartbeats(
            api.PrepareEnvironmentResponse, self._layer.prepare_environment(request)
        )

    def Review(
        self, request: api.ReviewRequest, context: Context
    ) -> AsyncIterator[api.ReviewResponse]:
        return with_heartbeats(
            api.ReviewResponse, review(self._layer.model(request.reviewer), request)
        )


if __name__ == "__main__":
    serve_layer("verification", VerificationService, runs_code=True)
