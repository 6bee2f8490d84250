"""The processes that serve one layer, and which of them gets the next call."""

import asyncio
import math
import socket
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import grpc

from devfarm.core.errors import CannotRunError
from devfarm.core.rpc import transport, wire

# Such an address stands for all that its name resolves to, as a headless Service's does.
_BY_DNS = "dns:///"
_SHUNNED_SECONDS = 60


class _Replica:
    """It has a channel of its own, since a tree must go to the replica that asked for it."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self.channel = channel
        self.calls = 0
        self.last_used = self.last_failed = -math.inf

    def reluctance(self) -> tuple[bool, bool, int, float]:
        state = self.channel.get_state(try_to_connect=True)
        is_unreachable = state == grpc.ChannelConnectivity.TRANSIENT_FAILURE
        # One that hangs stays connected, and shows only by falling silent.
        has_failed = time.monotonic() - self.last_failed < _SHUNNED_SECONDS
        return is_unreachable, has_failed, 0 if has_failed else self.calls, self.last_used


class Replicas:
    def __init__(self, name: str, addresses: Sequence[str], tls_dir: Path | None) -> None:
        self._name = name
        self._credentials = {each: transport.credentials_for(each, tls_dir) for each in addresses}
        self._resolved = {each: [] if each.startswith(_BY_DNS) else [each] for each in addresses}
        # By address and credentials, so that a renewed certificate gets a new channel.
        self._open: dict[tuple[str, object], _Replica] = {}

    async def aclose(self) -> None:
        for replica in self._open.values():
            await replica.channel.close()

    @asynccontextmanager
    async def best(self) -> AsyncIterator[grpc.aio.Channel]:
        if not self._resolved:
            raise CannotRunError(
                f"the farm has no {self._name}; start its reconciler with --{self._name}"
            )
        await self._look_again()
        if not (current := self._current()):
            raise wire.UnansweredError(f"{self._name} has no replica that is ready")
        replica = min(current, key=_Replica.reluctance)
        replica.calls += 1
        replica.last_used = time.monotonic()
        try:
            await self._close_former(current)
            yield replica.channel
        except wire.UnansweredError:
            replica.last_failed = time.monotonic()
            raise
        finally:
            replica.calls -= 1

    async def _look_again(self) -> None:
        """A name that cannot be resolved just now keeps the replicas that it had."""
        for address in self._resolved:
            if credentials := self._credentials[address]:
                self._credentials[address] = await asyncio.to_thread(credentials.renewed)
            if address.startswith(_BY_DNS):
                with suppress(socket.gaierror):
                    self._resolved[address] = await _resolve(address)

    def _current(self) -> list[_Replica]:
        keys = [
            (target, self._credentials[address])
            for address, targets in self._resolved.items()
            for target in targets
        ]
        for target, credentials in keys:
            if (target, credentials) not in self._open:
                channel = transport.open_channel(grpc.aio, target, self._name, credentials)
                self._open[target, credentials] = _Replica(channel)
        return [self._open[key] for key in keys]

    async def _close_former(self, current: list[_Replica]) -> None:
        former = [key for key, each in self._open.items() if each not in current and not each.calls]
        for replica in [self._open.pop(key) for key in former]:
            await replica.channel.close()


async def _resolve(address: str) -> list[str]:
    port = address.rpartition(":")[2]
    found = await asyncio.get_running_loop().getaddrinfo(
        transport.host_of(address), port, type=socket.SOCK_STREAM
    )
    return sorted({transport.address_of(str(place[0]), int(port)) for *_, place in found})
