"""Stands before every request: the dashboard shows sealed checks, and can merge code.

The token travels in a header. A cookie would be sent to every other port on this host.
"""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, so that it can be reached through an SSH tunnel.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def only_from_here(app: ASGIApp) -> ASGIApp:
    """Refuses other sites' pages, and names that they have pointed at this machine."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers, answer = Headers(scope=scope), app
        host = headers.get("host", "")
        if not _OWN_HOST.fullmatch(host):
            answer = _refusal(403, "the dashboard answers only at 127.0.0.1 and localhost")
        elif headers.get("origin") not in (None, f"http://{host}"):
            answer = _refusal(403, "the dashboard answers only its own pages")
        await answer(scope, receive, send_with_headers)

    return guarded


def only_with_token(app: ASGIApp, token: str) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        given, answer = Headers(scope=scope).get("authorization", ""), app
        if not secrets.compare_digest(given.encode(), f"Bearer {token}".encode()):
            answer = _refusal(401, "open the link that `devfarm dashboard` printed")
        await answer(scope, receive, send)

    return guarded


def _refusal(status: int, problem: str) -> Response:
    return JSONResponse({"problem": problem}, status)
