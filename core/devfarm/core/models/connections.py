"""How every HTTP client of a model server connects."""

from collections.abc import Callable
from functools import cache
from ssl import SSLContext
from typing import Any

_THIS_MACHINE = ("localhost", "127.0.0.1", "0.0.0.0", "[::1]")


@cache
def connection_options(create_ssl_context: Callable[[], SSLContext]) -> dict[str, Any]:
    """Keyword arguments for httpx and httpx2. Cached, since loading certificates is slow."""
    return {
        "verify": create_ssl_context(),
        # A redirect would take the prompt, and perhaps the key, where the user did not send it.
        "follow_redirects": False,
        # The same goes for a proxy in the environment, when the server is on this machine.
        "mounts": {f"all://{host}": None for host in _THIS_MACHINE},
    }
