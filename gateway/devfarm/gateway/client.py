"""The gateway's connection to a farm: the one at DEVFARM_SERVER, the one that is up, or its own."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import grpc

from devfarm.core import wire
from devfarm.core.errors import MissingTreeError, OutageError
from devfarm.core.settings import Settings
from devfarm.core.trees import Trees
from devfarm.gateway.daemon import running_daemon
from devfarm.gateway.ollama_server import ollama_host
from devfarm.gateway.processes import running_farm
from devfarm.v1 import runs_pb2 as api
from devfarm.v1.run_pb2 import Order
from devfarm.v1.runs_pb2_grpc import RunServiceStub

Response = TypeVar("Response")

_DEADLINE_SECONDS = 600
# How long a reconciler that answered before may take to come back.
_RECONNECT_SECONDS = 60


@contextmanager
def connect(
    settings: Settings, layers: Sequence[str] = (), *, ollama: bool = False
) -> Iterator["Client"]:
    """`layers` and `ollama` say what a private farm needs beside its reconciler."""
    with ExitStack() as stack:
        daemon = None if settings.server else running_daemon()
        address = settings.server or (daemon and daemon.address)
        is_private = not address
        if not address:
            host = stack.enter_context(ollama_host(settings, install=False)) if ollama else None
            environment = {"OLLAMA_HOST": host} if host else {}
            address = stack.enter_context(running_farm(layers, environment, own_runs_only=True))
        channel = stack.enter_context(grpc.insecure_channel(address, wire.CHANNEL_OPTIONS))
        yield Client(channel, f"the farm at {address}", is_private=is_private)


class Client:
    def __init__(self, channel: grpc.Channel, name: str, *, is_private: bool) -> None:
        self.api = RunServiceStub(channel)
        self.is_private = is_private
        self._name = name
        self._has_answered = is_private

    def call(self, method: Callable[..., Response], request: Any) -> Response:
        with self._translated():
            response = method(request, timeout=_DEADLINE_SECONDS, wait_for_ready=self._has_answered)
        self._has_answered = True
        return response

    def create_run(self, order: Order, trees: Trees) -> str:
        request = api.CreateRunRequest(order=order)
        try:
            return self.call(self.api.CreateRun, request).run_id
        except MissingTreeError:
            chunks = (
                api.SendTreeRequest(chunk=chunk) for chunk in trees.chunks(order.base.tree_id)
            )
            self.call(self.api.SendTree, chunks)
            return self.call(self.api.CreateRun, request).run_id

    def get_run(self, run_id: str) -> api.GetRunResponse:
        return self.call(self.api.GetRun, api.GetRunRequest(run_id=run_id))

    def sent_messages(self, run_id: str) -> list[api.SentMessage]:
        with self._translated():
            stream = self.api.AuditRun(
                api.AuditRunRequest(run_id=run_id), timeout=_DEADLINE_SECONDS
            )
            return [response.message for response in stream]

    def events(self, run_id: str, after: int = 0) -> Iterator[api.Event]:
        """Until the run has an outcome. After a broken connection, it goes on where it was."""
        lost_at = 0.0
        while True:
            began = time.monotonic()
            try:
                with self._translated():
                    for response in self.api.WatchRun(
                        api.WatchRunRequest(run_id=run_id, after=after)
                    ):
                        after = response.event.sequence
                        yield response.event
                return
            except OutageError:
                # A call that lasted had got through, so this is a new loss.
                if not lost_at or time.monotonic() - began > 1:
                    lost_at = time.monotonic()
                if not self._has_answered or time.monotonic() - lost_at > _RECONNECT_SECONDS:
                    raise
                time.sleep(0.1)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as failure:
            raise wire.error_from(failure, self._name) from failure
