"""How an address is reached or served: with mutual TLS, or else only within this machine."""

import ipaddress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import grpc

from devfarm.core.errors import InputError
from devfarm.core.rpc import wire
from devfarm.core.rpc.identity import server_name

if TYPE_CHECKING:
    from devfarm.core.rpc.credentials import Credentials


def host_of(address: str) -> str:
    """Empty for a Unix socket."""
    if address.startswith("unix:"):
        return ""
    host, _, port = address.removeprefix("dns:///").rpartition(":")
    if not host or "/" in host or not port.isdecimal():
        raise InputError(f"{address!r} is no address; write HOST:PORT or unix:PATH")
    return host.strip("[]")


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def credentials_for(address: str, folder: Path | None) -> "Credentials | None":
    if not (host := host_of(address)):
        return None
    if folder:
        # Imported only now, so that a farm on Unix sockets never pays for it.
        from devfarm.core.rpc.credentials import read_credentials

        return read_credentials(folder)
    if not _is_loopback(host):
        raise InputError(
            f"will not use {address} without TLS; set DEVFARM_TLS_DIR to a folder from "
            "`devfarm certs`"
        )
    return None


def open_channel(api: Any, address: str, process: str, credentials: "Credentials | None") -> Any:
    """`api` is grpc or grpc.aio. With credentials, only that very process can answer."""
    if not credentials:
        return api.insecure_channel(address, wire.CHANNEL_OPTIONS)
    own = grpc.ssl_channel_credentials(
        credentials.authority, credentials.key, credentials.certificate
    )
    name = ("grpc.default_authority", server_name(process))
    return api.secure_channel(address, own, [*wire.CHANNEL_OPTIONS, *wire.KEEPALIVE_OPTIONS, name])


def listen(server: grpc.aio.Server, address: str, credentials: "Credentials | None") -> None:
    if not credentials:
        server.add_insecure_port(address)
        return

    def configuration() -> Any:
        """Asked again at each handshake."""
        current = credentials.renewed()
        pairs = [(current.key, current.certificate)]
        return grpc.ssl_server_certificate_configuration(pairs, current.authority)

    mutual = grpc.dynamic_ssl_server_credentials(
        configuration(), configuration, require_client_authentication=True
    )
    server.add_secure_port(address, mutual)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
