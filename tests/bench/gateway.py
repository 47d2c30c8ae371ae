"""Stands between an agent and a real model: counts what passes, and keeps a transcript.

Every agent is configured for a model called `bench`, and gets the real one under that name.
"""

import json
import os
import socket
import sys
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


class Gateway(ThreadingHTTPServer):
    def __init__(self, listener: socket.socket, url: str, fields: Json, max_steps: int) -> None:
        """`fields` go into every request, and name the real `model`."""
        super().__init__(listener.getsockname(), _Relay, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.url, self.fields, self.max_steps = url.rstrip("/"), fields, max_steps
        self.requests: list[Json] = []
        self.tokens_in = self.tokens_out = 0

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # An agent ran out of time.
            super().handle_error(request, client_address)

    def count(self, line: bytes) -> None:
        if b'"usage"' not in line:
            return
        event = json.loads(line.removeprefix(b"data:"))
        usage = event.get("response", event).get("usage") or {}
        self.tokens_in += usage.get("prompt_tokens", usage.get("input_tokens", 0))
        self.tokens_out += usage.get("completion_tokens", usage.get("output_tokens", 0))


class _Relay(BaseHTTPRequestHandler):
    server: Gateway

    def do_GET(self) -> None:
        with self._forward(None) as response:
            name = json.dumps(self.server.fields["model"]).encode()
            self.wfile.write(response.read().replace(name, b'"bench"'))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if len(self.server.requests) == self.server.max_steps:
            self.send_error(400, "The task has had all its steps")
            return
        self.server.requests.append(body)
        with self._forward(json.dumps(body | self.server.fields).encode()) as response:
            for line in response:
                self.server.count(line)
                self.wfile.write(line)

    def _forward(self, body: bytes | None) -> Any:
        headers = {"content-type": "application/json"}
        if key := os.environ.get("MODEL_API_KEY"):
            headers["authorization"] = f"Bearer {key}"
        url = self.server.url + self.path.removeprefix("/v1")
        try:
            response = urllib.request.urlopen(urllib.request.Request(url, body, headers))
        except urllib.error.HTTPError as error:
            response = error
        self.send_response(response.status)
        self.send_header("content-type", response.headers["content-type"])
        self.end_headers()
        return response

    def log_message(self, *_: object) -> None:
        pass
