"""Who a certificate says its holder is, and whom each server takes calls from."""

import re
from typing import Any, Literal, NamedTuple, cast

import grpc

from devfarm.core.errors import RefusedError

Kind = Literal["process", "user", "maintainer"]

NAME_PATTERN = "[a-z0-9][a-z0-9._-]{0,62}"
PROCESSES = ("reconciler", "planning", "execution", "verification", "optimization", "editor")

_URI = re.compile(f"spiffe://devfarm/(process|user|maintainer)/({NAME_PATTERN})")


class Identity(NamedTuple):
    kind: Kind
    name: str

    @property
    def uri(self) -> str:
        return f"spiffe://devfarm/{self.kind}/{self.name}"

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def identity_in(uris: list[str]) -> Identity | None:
    """A certificate that names several is nobody's."""
    found = _URI.fullmatch(uris[0]) if len(uris) == 1 else None
    return Identity(cast(Kind, found[1]), found[2]) if found else None


def server_name(process: str) -> str:
    """What a server's certificate must name, whatever address it is reached at."""
    return f"{process}.devfarm"


def caller_of(context: grpc.aio.ServicerContext[Any, Any]) -> Identity | None:
    """None without TLS, where whoever can reach the socket owns the farm."""
    uris = context.auth_context().get("peer_uri", ())
    return identity_in([uri.decode(errors="replace") for uri in uris])


def admit(caller: Identity | None, process: str) -> None:
    holder = caller or "nobody"
    if process != "reconciler":
        if caller != Identity("process", "reconciler"):
            raise RefusedError(
                f"{process} takes calls only from the reconciler; this certificate names {holder}"
            )
    elif not caller or caller.kind == "process":
        raise RefusedError(
            f"the farm takes calls only from people, and this certificate names {holder}; "
            "get one from `devfarm certs --user`"
        )
