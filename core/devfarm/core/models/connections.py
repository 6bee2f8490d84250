"""How every HTTP client of a model server connects."""

from collections.abc import Callable
from functools import cache
from ssl import SSLContext
from typing import Any

_THIS_MACHINE = ("localhost", "127.0.0.1", "0.0.0.0", "[::1]")


def connection_options(url: str, create_ssl_context: Callable[[], SSLContext]) -> dict[str, Any]:
    """Keyword arguments for httpx and httpx2."""
    return {
        # Certificates are slow to load, and plain HTTP has no use for them.
        "verify": not url.startswith("http://") and _once(create_ssl_context),
        # A redirect would take the prompt, and perhaps the key, where the user did not send it.
        "follow_redirects": False,
        # The same goes for a proxy in the environment, when the server is on this machine.
        "mounts": {f"all://{host}": None for host in _THIS_MACHINE},
    }


@cache
def _once(create_ssl_context: Callable[[], SSLContext]) -> SSLContext:
    return create_ssl_context()
