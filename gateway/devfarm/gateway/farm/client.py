"""The gateway's connection to a farm: the one at DEVFARM_SERVER, the one that is up, or its own."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import grpc

from devfarm.core.errors import CannotRunError, MissingTreeError, OutageError
from devfarm.core.rpc import transport, wire
from devfarm.core.rpc.identity import admit
from devfarm.core.settings import Settings
from devfarm.core.trees import Trees
from devfarm.gateway.farm.daemon import Daemon, running_daemon
from devfarm.gateway.farm.ollama_server import ollama_host
from devfarm.gateway.farm.processes import running_farm
from devfarm.v1 import runs_pb2 as api
from devfarm.v1.improvements_pb2_grpc import ImprovementServiceStub
from devfarm.v1.run_pb2 import Order, Run
from devfarm.v1.runs_pb2_grpc import RunServiceStub

Response = TypeVar("Response")

_DEADLINE_SECONDS = 600
# How long a reconciler that answered before may take to come back.
_RECONNECT_SECONDS = 120
_PAUSE_SECONDS = 0.2
_KNOCK_SECONDS = 2
_MOST_REPEATS = 10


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
            address = stack.enter_context(running_farm(layers, host, own_runs_only=True))
        credentials = transport.credentials_for(address, settings.tls_dir)
        if credentials:
            admit(credentials.holder, "reconciler")  # the handshake would fail without saying why
        channel = transport.open_channel(grpc, address, "reconciler", credentials)
        manner = (
            "" if credentials or not transport.host_of(address) else " (no DEVFARM_TLS_DIR set)"
        )
        yield Client(
            stack.enter_context(channel),
            f"the farm at {address}{manner}",
            is_private=is_private,
            drives_runs=is_private and bool(layers),
            daemon=daemon,
            person=credentials.holder.name if credentials else "",
        )


class Client:
    def __init__(
        self,
        channel: grpc.Channel,
        name: str,
        *,
        is_private: bool,
        drives_runs: bool = False,
        daemon: Daemon | None = None,
        person: str = "",
    ) -> None:
        self.api = RunServiceStub(channel)
        self.improvements = ImprovementServiceStub(channel)
        self.is_private = is_private
        # Whether the runs that this command follows pause when it ends.
        self.drives_runs = drives_runs
        self._daemon = daemon
        self._person = person
        self._name = name
        self._has_answered = is_private

    def call(self, method: Callable[..., Response], request: Any) -> Response:
        self._require_daemon()
        with self._translated():
            response = method(request, timeout=_DEADLINE_SECONDS, wait_for_ready=self._has_answered)
        self._has_answered = True
        return response

    def insist(self, method: Callable[..., Response], request: Any) -> Response:
        """For a call that is safe to repeat, in case the reconciler dies under it."""
        return self._repeated(lambda: self.call(method, request))

    def create_run(self, order: Order, trees: Trees) -> str:
        request = api.CreateRunRequest(order=order, run_id=secrets.token_hex(6))
        try:
            return self.insist(self.api.CreateRun, request).run_id
        except MissingTreeError:
            self.send_tree(trees, order.base.tree_id)
            return self.insist(self.api.CreateRun, request).run_id

    def send_tree(self, trees: Trees, tree: str) -> None:
        """For a farm that has said that it lacks it."""

        def send() -> None:
            chunks = (api.SendTreeRequest(chunk=each) for each in trees.chunks(tree))
            self.call(self.api.SendTree, chunks)

        self._has_answered = True
        self._repeated(send)

    def has_started(self, run: Run) -> bool:
        """A teammate's run names a folder on the teammate's machine."""
        return run.started_by in ("", self._person)

    def get_run(self, run_id: str) -> api.GetRunResponse:
        return self.insist(self.api.GetRun, api.GetRunRequest(run_id=run_id))

    def sent_messages(self, run_id: str) -> list[api.SentMessage]:
        with self._translated():
            stream = self.api.AuditRun(
                api.AuditRunRequest(run_id=run_id), timeout=_DEADLINE_SECONDS
            )
            return [response.message for response in stream]

    def events_so_far(self, run_id: str) -> list[api.Event]:
        request = api.WatchRunRequest(run_id=run_id, so_far=True)
        with self._translated():
            return [each.event for each in self.api.WatchRun(request, timeout=_DEADLINE_SECONDS)]

    def events(self, run_id: str, after: int = 0) -> Iterator[api.Event]:
        """Until the run has an outcome. After a broken connection, it goes on where it was."""
        told = ""
        while True:
            request = api.WatchRunRequest(run_id=run_id, after=after)
            try:
                with self._translated():
                    for response in self.api.WatchRun(request):
                        after, told = response.event.sequence, ""
                        yield response.event
                return
            except OutageError as outage:
                if str(outage) != told:
                    yield api.Event(kind=api.EVENT_KIND_WAITING, text=(told := str(outage)))
                self._wait_until_connected(outage)

    def _repeated(self, call: Callable[[], Response]) -> Response:
        for _ in range(_MOST_REPEATS):
            try:
                return call()
            except wire.UnansweredError as outage:
                self._wait_until_connected(outage)
        return call()

    def _wait_until_connected(self, outage: OutageError) -> None:
        if not self._has_answered:
            raise outage
        time.sleep(_PAUSE_SECONDS)
        deadline = time.monotonic() + _RECONNECT_SECONDS
        while not self._is_connected():
            self._require_daemon()
            if time.monotonic() > deadline:
                raise outage

    def _is_connected(self) -> bool:
        """By asking for a run that there cannot be, which is answered without the store."""
        try:
            self.api.GetRun(api.GetRunRequest(), timeout=_KNOCK_SECONDS, wait_for_ready=True)
        except grpc.RpcError as failure:
            return bool(failure.code() != grpc.StatusCode.DEADLINE_EXCEEDED)
        return True

    def _require_daemon(self) -> None:
        """The next one has another address, so there is nothing to wait for."""
        if self._daemon and running_daemon() != self._daemon:
            raise CannotRunError("the farm was stopped; its runs go on after `devfarm up`")

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as failure:
            raise wire.error_from(failure, self._name) from failure
