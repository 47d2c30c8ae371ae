"""The real `pegboard serve`, on a port of its own choosing."""

import json
import signal
from contextlib import contextmanager

import httpx


class Served:
    def __init__(self, cli, *arguments):
        self.process = cli.start("serve", "--port", 0, *arguments)
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.process.stderr.read()
        address = httpx.URL(self.link)
        self.password = address.password or cli.environ["PEGBOARD_SERVER_PASSWORD"]
        self.url = f"{address.scheme}://127.0.0.1:{address.port}"
        self.http = httpx.Client(base_url=self.url, auth=("anyone", self.password), timeout=60)

    def get(self, path, **params):
        return self._json(self.http.get(path, params=params))

    def post(self, path, **body):
        return self._json(self.http.post(path, json=body or None))

    def new_session(self, **body):
        """The path of a new session."""
        return f"/session/{self.post('/session', **body)['id']}"

    def say(self, session, text, route="message", **more):
        return self.post(f"{session}/{route}", parts=[{"type": "text", "text": text}], **more)

    @contextmanager
    def events(self, **headers):
        with self.http.stream("GET", "/event", headers=headers) as response:
            lines = response.iter_lines()
            events = (json.loads(line[6:]) for line in lines if line.startswith("data: "))
            assert next(events)["type"] == "server.connected"
            yield events

    def stop(self):
        self.http.close()
        self.process.send_signal(signal.SIGTERM)
        return self.process.communicate()[1]

    def kill(self):
        self.http.close()
        self.process.kill()
        self.process.communicate()

    def _json(self, response):
        assert response.is_success, response.text
        return response.json() if response.content else None


def until(events, type):
    """The events up to and including the first of a type."""
    seen = []
    for event in events:
        seen.append(event)
        if event["type"] == type:
            return seen
    raise AssertionError(f"the stream ended without {type}")
