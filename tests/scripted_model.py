"""A model server on loopback that says what a test tells it to, as Ollama or as OpenAI would.

    with ScriptedModel() as server:
        server.script("coder", Status(503), "the reply, from now on")
        ...  # OLLAMA_HOST=server.url, or OPENAI_BASE_URL=server.url + "/v1"
        assert "secret" not in server.requests("coder")[0].text

A reply is a string, one of the classes below, or a function from the request to a reply.
"""

import json
import select
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def count_tokens(text):
    return len(text) // 4 + 1


@dataclass
class Request:
    path: str
    headers: dict  # with names in lower case
    body: dict
    content: bytes

    @property
    def model(self):
        return self.body.get("model")

    @property
    def text(self):
        return "\n".join(message["content"] for message in self.body["messages"])


@dataclass
class Answer:
    """A whole reply. `usage` adds to OpenAI's usage object; with None, no counts are sent."""

    text: str
    thinking: str = ""
    reason: str = "stop"
    usage: dict | None = field(default_factory=dict)
    pause: float = 0


@dataclass
class CutOff(Answer):
    reason: str = "length"


@dataclass
class Trickle(Answer):
    """Waits `pause` seconds before each piece."""

    pause: float = 0.05


@dataclass
class Unfinished(Answer):
    """The text, and then a well-formed end of the HTTP body, without the protocol's last part."""


@dataclass
class Dropped(Answer):
    """The text, and then the connection breaks."""


@dataclass
class ErrorMidStream(Answer):
    message: str = "the model crashed"
    details: dict = field(default_factory=dict)


@dataclass
class Status:
    """An HTTP error. `details` adds to OpenAI's error object."""

    code: int
    message: str = "scripted fault"
    headers: dict = field(default_factory=dict)
    details: dict = field(default_factory=dict)


TOO_LONG = Status(400, "the input length exceeds the context length")


@dataclass
class Raw:
    """Exactly this body. Anything but a string is sent as JSON."""

    body: object
    content_type: str = "application/json"
    code: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Hang:
    """Says nothing until released, and then `then`. With `filler`, sends that and never ends."""

    then: object = ""
    filler: str = ""
    reached: threading.Event = field(default_factory=threading.Event)
    hung_up: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def release(self):
        self.released.set()


class ScriptedModel:
    def __init__(self, port=0):
        self._lock = threading.Lock()
        self._scripts, self._descriptions, self._requests = {}, {}, []
        self._routes = {
            "/api/chat": self._chat,
            "/v1/chat/completions": self._chat,
            "/api/show": self._show,
            "/api/version": Raw({"version": "0.24.0"}),
            "/api/tags": lambda _: Raw({"models": [{"model": name} for name in self._scripts]}),
        }
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.scripted = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, model, *replies, trained_length=32768, capabilities=("completion",), **shown):
        """Replaces the model's replies. They are served in order, and the last one repeats."""
        with self._lock:
            self._scripts[model] = list(replies) or [""]
            self._descriptions[model] = shown | {
                "capabilities": list(capabilities),
                "model_info": {
                    "general.architecture": "llama",
                    "llama.context_length": trained_length,
                },
            }

    def forget(self):
        """Drops the scripts and the requests so far."""
        with self._lock:
            self._scripts, self._descriptions, self._requests = {}, {}, []

    def route(self, path, reply):
        """Answers every path that starts with `path` with this reply."""
        self._routes = {path: reply} | {p: r for p, r in self._routes.items() if p != path}

    def requests(self, model=None):
        """The chat requests so far, oldest first."""
        with self._lock:
            return [request for request in self._requests if model in (None, request.model)]

    def reply_to(self, request):
        replies = (reply for path, reply in self._routes.items() if request.path.startswith(path))
        return next(replies, Raw("404 page not found", "text/plain", 404))

    def _chat(self, request):
        with self._lock:
            self._requests.append(request)
            if not (replies := self._scripts.get(request.model)):
                return _absent(request)
            return replies.pop(0) if len(replies) > 1 else replies[0]

    def _show(self, request):
        description = self._descriptions.get(request.model)
        return Raw(description) if description else _absent(request)


def _absent(request):
    if request.path.startswith("/api/"):
        return Status(404, f"model '{request.model}' not found")
    message = f"The model `{request.model}` does not exist"
    return Status(404, message, details={"code": "model_not_found"})


def _pieces(text):
    return [text[start : start + 16] for start in range(0, len(text), 16)]


def _ollama_parts(request, answer):
    def part(message, **rest):
        message = {"role": "assistant", "content": ""} | message
        return json.dumps({"model": request.model, "message": message, "done": False} | rest) + "\n"

    yield from (part({"thinking": piece}) for piece in _pieces(answer.thinking))
    yield from (part({"content": piece}) for piece in _pieces(answer.text))
    if isinstance(answer, ErrorMidStream):
        yield json.dumps({"error": answer.message}) + "\n"
    elif not isinstance(answer, Unfinished | Dropped):
        counts = {
            "prompt_eval_count": count_tokens(request.text),
            "eval_count": count_tokens(answer.text),
        }
        reported = {} if answer.usage is None else counts
        yield part({}, done=True, done_reason=answer.reason, **reported)


def _openai_parts(request, answer):
    def event(**fields):
        chunk = {"id": "scripted", "object": "chat.completion.chunk", "model": request.model}
        return f"data: {json.dumps(chunk | fields, ensure_ascii=False)}\n\n"

    def part(delta, reason=None, **rest):
        return event(choices=[{"index": 0, "delta": delta, "finish_reason": reason}], **rest)

    yield from (part({"reasoning_content": piece}) for piece in _pieces(answer.thinking))
    yield from (part({"content": piece}) for piece in _pieces(answer.text))
    if isinstance(answer, ErrorMidStream):
        yield part({}, "error", error={"message": answer.message} | answer.details)
    elif not isinstance(answer, Unfinished | Dropped):
        yield part({}, answer.reason)
        if answer.usage is not None and request.body.get("stream_options", {}).get("include_usage"):
            counts = {
                "prompt_tokens": count_tokens(request.text),
                "completion_tokens": count_tokens(answer.text),
            }
            yield event(choices=[], usage=counts | answer.usage)
        yield "data: [DONE]\n\n"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        body = {}
        with suppress(ValueError):
            body = json.loads(content)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, body, content)
        self.native = self.path.startswith("/api/")
        self.closing = self.server.scripted.closing
        with suppress(ConnectionError):
            self.serve(request, self.server.scripted.reply_to(request))

    do_GET = do_DELETE = do_POST

    def log_message(self, *_):
        pass

    def serve(self, request, reply):
        while callable(reply):
            reply = reply(request)
        match reply:
            case str():
                self.stream(request, Answer(reply))
            case Answer():
                self.stream(request, reply)
            case Status():
                error = reply.message if self.native else {"message": reply.message} | reply.details
                self.send(Raw({"error": error}, code=reply.code, headers=reply.headers))
            case Raw():
                self.send(reply)
            case Hang():
                if self.hang(reply):
                    self.serve(request, reply.then)
            case _:
                raise TypeError(f"{reply!r} is not a reply")

    def send(self, raw):
        content = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self.begin(raw.code, raw.content_type, {"Content-Length": len(content)} | raw.headers)
        self.wfile.write(content)

    def stream(self, request, answer):
        self.begin_stream()
        for part in (_ollama_parts if self.native else _openai_parts)(request, answer):
            self.closing.wait(answer.pause)
            self.write_chunk(part)
        if not isinstance(answer, Dropped):
            self.write_chunk("")

    def hang(self, hang):
        """True if it was released while the client was still there."""
        if hang.filler:
            self.begin_stream()
        hang.reached.set()
        while not self.closing.is_set():
            if hang.released.is_set() and not hang.filler:
                return True
            try:
                readable, _, _ = select.select([self.connection], [], [], 0.01)
                if readable and not self.connection.recv(1, socket.MSG_PEEK):
                    raise ConnectionError
                if hang.filler:
                    self.write_chunk(hang.filler)
            except ConnectionError:
                hang.hung_up.set()
                break
        return False

    def begin(self, code, content_type, headers):
        self.send_response(code)
        for name, value in {"Content-Type": content_type, "Connection": "close", **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def begin_stream(self):
        content_type = "application/x-ndjson" if self.native else "text/event-stream"
        self.begin(200, content_type, {"Transfer-Encoding": "chunked"})

    def write_chunk(self, text):
        data = text.encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
