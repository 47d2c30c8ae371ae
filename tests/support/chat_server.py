"""A Chat Completions server on loopback that follows a script."""

import itertools
import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pegboard import Call


class ChatServer(ThreadingHTTPServer):
    """Each request that offers tools takes the next step of `script`, and is kept in `requests`.

    A step is text, a `Call`, a list of those, or a function of the request that returns a step.
    Inside a list, a function is called when its turn comes, to hold the stream up.
    A request without tools, such as for a title, is answered with `aside`.
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = deque()
        self.aside = "An aside"
        self.models = []
        self.requests = []
        self.call_ids = (f"call_{number}" for number in itertools.count())
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def results(self):
        """The results of calls, as the last request gave them."""
        return [each["content"] for each in self.requests[-1]["messages"] if each["role"] == "tool"]

    def handle_error(self, request, client_address):
        """A client that hangs up in mid-reply is what some tests are about."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if not self.server.models:
            self.send_error(501)
            return
        body = json.dumps({"data": [{"id": id} for id in self.server.models]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        step = self.server.aside
        if request.get("tools"):
            self.server.requests.append(request)
            if not self.server.script:
                self.send_error(400, "The script has run out")
                return
            step = self.server.script.popleft()
        step = step(request) if callable(step) else step
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self._stream(step if isinstance(step, list) else [step])

    def _stream(self, parts):
        for index, part in enumerate(parts):
            if callable(part):
                part()
            elif isinstance(part, Call):
                function = {"name": part.name, "arguments": json.dumps(part.arguments)}
                call = {"index": index, "id": next(self.server.call_ids), "function": function}
                self._event({"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]})
            else:
                self._event({"choices": [{"index": 0, "delta": {"content": part}}]})
        reason = "tool_calls" if any(isinstance(part, Call) for part in parts) else "stop"
        self._event({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
        self._event({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}})
        self._chunk(b"data: [DONE]\n\n")
        self._chunk(b"")

    def _event(self, data):
        self._chunk(f"data: {json.dumps(data)}\n\n".encode())

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, *arguments):
        pass
