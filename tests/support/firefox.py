"""A stock Firefox, driven by WebDriver BiDi. Playwright drives only a build of its own."""

import itertools
import json
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress

from websockets.sync.client import connect

from support import eventually, need

# No name resolves, so that nothing can leave this computer even if a test fails.
OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
    "dom.push.connection.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.startup.page": 0,
}


class Firefox:
    def __init__(self, socket):
        self._socket, self._ids = socket, itertools.count()
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.getTree")["contexts"][0]["context"]

    def open(self, link):
        # Without waiting, as the page at once goes on to its address without the password.
        self._send("browsingContext.navigate", context=self._context, url=link, wait="none")

    def evaluate(self, expression):
        """Its value, or None while the page is being replaced."""
        target = {"context": self._context}
        with suppress(RuntimeError):
            found = self._send(
                "script.evaluate", expression=expression, target=target, awaitPromise=False
            )
            return found.get("result", {}).get("value")
        return None

    def text(self, selector="body"):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).innerText") or ""

    def enter(self, text):
        """Type a message into the box, and click Send."""
        self.evaluate("document.getElementById('draft').select()")
        keys = [{"type": type, "value": key} for key in text for type in ("keyDown", "keyUp")]
        actions = [{"type": "key", "id": "keyboard", "actions": keys}]
        self._send("input.performActions", context=self._context, actions=actions)
        self.evaluate("document.getElementById('send').click()")

    def _send(self, method, **params):
        id = next(self._ids)
        self._socket.send(json.dumps({"id": id, "method": method, "params": params}))
        while (answer := json.loads(self._socket.recv(60))).get("id") != id:
            pass
        if answer["type"] == "error":
            raise RuntimeError(answer["message"])
        return answer["result"]


@contextmanager
def firefox(profile):
    profile.mkdir()
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in OFFLINE.items())
    (profile / "user.js").write_text("".join(lines))
    program = shutil.which("firefox-esr") or need("firefox")
    argv = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    environ = {"PATH": os.environ["PATH"], "HOME": str(profile)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(argv, env=environ, **quiet) as process:
        try:
            told = profile / "WebDriverBiDiServer.json"
            eventually(lambda: told.exists() and told.read_text().strip().endswith("}"), 120)
            address = "ws://{ws_host}:{ws_port}/session".format_map(json.loads(told.read_text()))
            with connect(address, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.kill()
