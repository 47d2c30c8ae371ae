"""A model server on loopback that checks each request, and follows a script."""

import itertools
import json
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal

from pegboard import Call, Json, Message, Reply, Text, Usage
from pegboard.testing._wires import WIRES
from pegboard.testing._wires.base import Wire, require


@dataclass(frozen=True)
class Refusal:
    """A step that answers with an error: `message` in the API's shape, or JSON as it is."""

    status: int
    message: str | Json = "Something went wrong"
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Broken:
    """A step whose reply goes wrong halfway: the stream ends, drops, errs or only pings."""

    how: Literal["ends", "drops", "errs", "stalls"]
    reply: Reply


@dataclass(frozen=True)
class Received:
    path: str
    headers: Mapping[str, str]
    raw: bytes
    messages: list[Message]
    port: int
    """The client's. It stays the same while a connection is kept alive."""

    @property
    def body(self) -> Json:
        body: Json = json.loads(self.raw)
        return body


class WireServer(ThreadingHTTPServer):
    """Speaks Chat Completions, Responses, Messages and Ollama's API, and any `wires` given.

    A step of `script` is text, a `Call`, a list of blocks, a `Reply`, a `Refusal`, a `Broken`, an
    iterator of raw bytes, or a function of the `Received` that returns a step. A request that a
    real server would refuse gets a 400, and its fault is kept in `invalid`.
    """

    daemon_threads = True
    requests: list[Received]

    def __init__(self, *wires: Wire) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script: deque[Any] = deque()
        self.requests = []
        self.invalid: list[str] = []
        self.pages: dict[str, Json] = {
            "/models": {"data": [{"id": "model"}]},
            "/api/tags": {"models": [{"model": "model:latest"}]},
            "/api/show": {"capabilities": ["completion", "tools", "vision", "thinking"]},
        }
        """The answers to other requests, by how their paths end."""
        self._wires = [*wires, *WIRES.values()]
        self._ids = (f"call_{number}" for number in itertools.count())
        self._closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_close(self) -> None:
        self._closed.set()
        self.shutdown()
        super().server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up in mid-reply is what some tests are about."""

    def _as_reply(self, step: Any) -> Reply:
        if not isinstance(step, Reply):
            parts = step if isinstance(step, list) else [step]
            blocks = (Text(part) if isinstance(part, str) else part for part in parts)
            step = Reply(tuple(blocks), Usage(fresh=100, output=10))
        named = (
            replace(block, id=next(self._ids))
            if isinstance(block, Call) and not block.id
            else block
            for block in step.blocks
        )
        return Reply(tuple(named), step.usage, step.cut_off)


def _check_pairs(messages: list[Message]) -> None:
    """Every call is answered at once, in order, and no id is used twice."""
    require(messages[0].role == "user", "the first message is the user's")
    require(messages[-1].role != "assistant", "the last message is not the assistant's")
    waiting: deque[str] = deque()
    ids = [call.id for message in messages for call in message.calls]
    require(all(ids) and len(ids) == len(set(ids)), "each call has an id of its own")
    for before, message in itertools.pairwise(messages):
        require(message.blocks, "a message is not empty")
        goes_on = message.role == "tool" or message.role == before.role == "assistant"
        require(goes_on or not waiting, "results come straight after their calls")
        waiting += (call.id for call in message.calls)
        for result in message.results:
            require(waiting and waiting.popleft() == result.call_id, "a result follows its call")
    require(not waiting, "every call has a result")


class _Handler(BaseHTTPRequestHandler):
    server: WireServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        page = next((page for end, page in self.server.pages.items() if path.endswith(end)), None)
        self._send_json(404 if page is None else 200, page or {"error": "model not found"}, {})

    def do_POST(self) -> None:
        raw, path = (
            self.rfile.read(int(self.headers["Content-Length"])),
            self.path.partition("?")[0],
        )
        if not (
            wire := next((each for each in self.server._wires if path.endswith(each.path)), None)
        ):
            self.do_GET()
            return
        step = self._next_step(wire, raw)
        if isinstance(step, Refusal):
            said = step.message
            body = wire.error(step.status, said) if isinstance(said, str) else said
            self._send_json(step.status, body, step.headers)
        elif isinstance(step, Broken):
            self._stream(wire, self._broken(wire, step))
        elif isinstance(step, Iterator):
            self._stream(wire, step)
        else:
            self._stream(wire, wire.frames(self.server._as_reply(step)))

    def _next_step(self, wire: Wire, raw: bytes) -> Any:
        try:
            _check_pairs(messages := wire.read(json.loads(raw)))
        except Exception as error:
            self.server.invalid.append(repr(error))
            return Refusal(400, repr(error))
        headers = {name.lower(): value for name, value in self.headers.items()}
        received = Received(self.path, headers, raw, messages, self.client_address[1])
        self.server.requests.append(received)
        if not self.server.script:
            return Refusal(400, "The script has run out")
        step: Callable[[Received], Any] | object = self.server.script.popleft()
        return step(received) if callable(step) else step

    def _broken(self, wire: Wire, step: Broken) -> Iterator[bytes]:
        frames = list(wire.frames(self.server._as_reply(step.reply)))
        yield from frames[: len(frames) // 2]
        if step.how == "errs":
            yield wire.error_frame("Overloaded")
        elif step.how == "drops":
            raise ConnectionAbortedError
        while step.how == "stalls" and not self.server._closed.wait(0.02):
            yield b": ping\n\n" if wire.content_type == "text/event-stream" else b"\n"

    def _stream(self, wire: Wire, frames: Iterable[bytes]) -> None:
        self.send_response(200)
        self.send_header("Content-Type", wire.content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for frame in itertools.chain(filter(None, frames), [b""]):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(frame), frame))

    def _send_json(self, status: int, body: Json, headers: Mapping[str, str]) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass
