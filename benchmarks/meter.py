"""A loopback proxy before the real model. It counts, seeds and rations every contestant alike."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

_SEEDS_APART = 1_000_000


@dataclass
class Reading:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Meter:
    def __init__(self, upstream: str, most_calls: int, seed: int) -> None:
        self.upstream, self.most_calls, self.seed = upstream.rstrip("/"), most_calls, seed
        self.reading = Reading()
        self.refusal = ""
        self.busy = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.meter = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> "Meter":
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def take_reading(self) -> Reading:
        """Since the last one. It waits for a call whose caller was killed."""
        with self.busy:
            if self.refusal:  # the server's fault must not count against a contestant
                raise SystemExit(f"the model's server answered {self.refusal}")
            taken, self.reading = self.reading, Reading()
        return taken


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        meter = self.server.meter
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not self.path.endswith(("/api/chat", "/chat/completions")):
            self._relay(content)
            return
        with meter.busy:
            if meter.reading.calls == meter.most_calls:
                # A status that no contestant tries again.
                self._begin(400, "application/json")
                self.wfile.write(b'{"error": "the benchmark allows no more calls"}')
                return
            body = json.loads(content)
            sampling = body.setdefault("options", {}) if self.path.endswith("/api/chat") else body
            sampling["seed"] = sampling.get("seed", 0) + meter.seed * _SEEDS_APART
            try:
                status, got = self._relay(json.dumps(body).encode())
            except httpx.TransportError as error:
                status, got = 502, repr(error).encode()
            if status != 200:
                meter.refusal = f"{status}: {got[:200]!r}"
            read, written = _tokens(got)
            meter.reading.calls += 1
            meter.reading.input_tokens += read
            meter.reading.output_tokens += written

    do_GET = do_POST

    def log_message(self, *_: object) -> None:
        pass

    def _relay(self, content: bytes) -> tuple[int, bytes]:
        headers = {k: v for k in ("authorization", "content-type") if (v := self.headers[k])}
        url, relayed = self.server.meter.upstream + self.path, b""
        with (
            suppress(ConnectionError),
            httpx.stream(self.command, url, content=content, headers=headers, timeout=None) as got,
        ):
            self._begin(got.status_code, got.headers.get("content-type", "text/plain"))
            for piece in got.iter_bytes():
                relayed += piece
                self.wfile.write(piece)
        return got.status_code, relayed

    def _begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()


def _tokens(reply: bytes) -> tuple[int, int]:
    """As the server counts them. A stream that was broken off has a token or more in each part."""
    parts = [line.removeprefix(b"data:") for line in reply.splitlines() if b"{" in line]
    for part in (reply, *reversed(parts)):
        with suppress(ValueError):
            found = json.loads(part)
            if "eval_count" in found:
                return found.get("prompt_eval_count", 0), found["eval_count"]
            if usage := found.get("usage"):
                return usage["prompt_tokens"], usage["completion_tokens"]
    return 0, len(parts)
