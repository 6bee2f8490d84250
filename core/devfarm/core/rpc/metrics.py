"""What every server tells Prometheus. A label's values come from the schema, never a request."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import grpc
from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics, start_http_server

if TYPE_CHECKING:
    from devfarm.core.rpc.credentials import Credentials

# From a look at the store to a small model's longest answer.
SECONDS_BUCKETS = (0.01, 0.05, 0.25, 1, 2.5, 10, 30, 60, 180, 600, 1800)

_CALLS = Counter("devfarm_rpcs", "Calls that this server has finished.", ["method", "code"])
_SECONDS = Histogram(
    "devfarm_rpc_seconds", "How long they took.", ["method"], buckets=SECONDS_BUCKETS
)


def serve_metrics(host: str, port: int, credentials: "Credentials | None") -> None:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    if credentials:
        Gauge(
            "devfarm_certificate_expiry_timestamp_seconds",
            "When this server's certificate expires.",
        ).set_function(lambda: credentials.renewed().expiry.timestamp())
    start_http_server(port, host)


@contextmanager
def counted_call(method: str, context: grpc.aio.ServicerContext[Any, Any]) -> Iterator[None]:
    began, code = time.monotonic(), grpc.StatusCode.CANCELLED
    try:
        yield
        code = grpc.StatusCode.OK
    except grpc.aio.AbortError:
        code = context.code()
        raise
    finally:
        _CALLS.labels(method, code.name).inc()
        _SECONDS.labels(method).observe(time.monotonic() - began)
