"""Real servers over TLS. Only the answers of DNS are the test's."""

import asyncio
import shutil
import socket
from contextlib import AsyncExitStack, aclosing

import grpc
import pytest

from devfarm.core.rpc import transport
from devfarm.core.rpc.wire import UnansweredError, error_from
from devfarm.reconciler.steps.replicas import Replicas
from tests.certificates import Certificates
from tests.farm import free_port


@pytest.fixture
def pods(monkeypatch):
    """The addresses that the name `execution` has."""
    hosts = []

    def resolve(name, port, *_):
        if name != "execution" or not hosts:
            raise socket.gaierror(socket.EAI_NONAME, "not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (host, port)) for host in hosts]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return hosts


async def serve(stack, host, port, folder):
    async def own_host(request, context):
        return host.encode()

    methods = {"Host": grpc.unary_unary_rpc_method_handler(own_host)}
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("Pod", methods)])
    address = f"{host}:{port}"
    transport.listen(server, address, transport.credentials_for(address, folder))
    await server.start()
    stack.push_async_callback(server.stop, None)


async def host_of(channel):
    return (await channel.unary_unary("/Pod/Host")(b"", timeout=60)).decode()


async def next_host(replicas):
    async with replicas.best() as channel:
        return await host_of(channel)


def test_new_pods_are_found_and_a_call_stays_with_its_own(pods, tmp_path):
    certificates, port = Certificates(tmp_path), free_port()

    async def story():
        replicas = Replicas("execution", [f"dns:///execution:{port}"], certificates["reconciler"])
        async with AsyncExitStack() as stack, aclosing(replicas):
            for host in ("127.0.0.2", "127.0.0.3"):
                await serve(stack, host, port, certificates["execution"])
            with pytest.raises(UnansweredError, match="no replica"):
                await next_host(replicas)

            pods.append("127.0.0.2")
            async with replicas.best() as first:
                pods.append("127.0.0.3")
                assert await next_host(replicas) == "127.0.0.3"
                pods.remove("127.0.0.2")
                assert await next_host(replicas) == "127.0.0.3"
                assert {await host_of(first) for _ in range(5)} == {"127.0.0.2"}

            pods.clear()
            assert await next_host(replicas) == "127.0.0.3"
            assert first.get_state() == grpc.ChannelConnectivity.SHUTDOWN

    asyncio.run(story())


def test_only_the_layer_itself_can_answer_and_a_renewal_is_followed(tmp_path):
    old, new, port = Certificates(tmp_path / "old"), Certificates(tmp_path / "new"), free_port()

    async def failure(replicas):
        with pytest.raises(grpc.RpcError) as raised:
            await next_host(replicas)
        return str(error_from(raised.value, "it"))

    async def story():
        execution, verification = (
            Replicas(name, [f"127.0.0.1:{port}"], old["reconciler"])
            for name in ("execution", "verification")
        )
        async with AsyncExitStack() as stack, aclosing(execution), aclosing(verification):
            await serve(stack, "127.0.0.1", port, new["execution"])
            assert "failed the check of certificates" in await failure(execution)
            shutil.copytree(new["reconciler"], old["reconciler"], dirs_exist_ok=True)
            assert await next_host(execution) == "127.0.0.1"
            assert "failed the check of certificates" in await failure(verification)

    asyncio.run(story())
