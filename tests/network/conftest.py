"""The real command in a network of the test's own, with the test as its model and as its user."""

import queue
import signal
import socket
import threading
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from pegboard.testing import Rig, call
from support import eventually, lacking, need
from support.chat_server import ChatServer
from support.command import Command
from support.network import Network


@pytest.fixture(scope="session")
def _private_loopback(tmp_path_factory):
    need("curl")
    with closing(Rig(tmp_path_factory.mktemp("backends"))) as rig:
        if "loopback" not in rig.wait(rig.start("bubblewrap").limits.guarantees()):
            lacking("bubblewrap does not work here")


@pytest.fixture
def network(_private_loopback):
    with closing(Network()) as network:
        yield network


@pytest.fixture
def server(network):
    with network.serve(ChatServer) as server:
        yield server
        server.shutdown()


@pytest.fixture
def cli(tmp_path, network, server, sandbox_proofs):
    command = Command(tmp_path)
    command.use(server)
    sandbox_proofs(command.home)
    command.environ["PYTHONPATH"] = str(Path(__file__).with_name("offline"))
    command.program = network.wrap(command.program, tmp_path / "pegboard")
    return command


class Service(ThreadingHTTPServer):
    """One of the user's. It answers with its port and the path, and counts its connections."""

    daemon_threads = True

    def __init__(self, port, address):
        super().__init__((address, port), _Handler)
        self.connections, self.requests, self.pages = 0, [], {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def verify_request(self, request, client_address):
        self.connections += 1
        return True

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.requestline, self.headers))
        default = 200, {}, f"{self.server.server_port} has {self.path}"
        status, headers, body = self.server.pages.get(self.path, default)
        self.send_response(status)
        for header in {"Content-Type": "text/plain", **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_CONNECT(self):
        """As a proxy would, but that the far end is this server again."""
        self.server.requests.append((self.requestline, self.headers))
        self.send_response(self.server.pages.get(self.path, [200])[0])
        self.end_headers()
        self.close_connection = False

    def log_message(self, *_):
        pass


@pytest.fixture
def service(network):
    def start(port, address="127.0.0.1"):
        services.append(network.serve(Service, port, address))
        return services[-1]

    services = []
    yield start
    for each in services:
        each.stop()


@pytest.fixture
def own_proxy(cli, service):
    """The user's, with a login. It answers for every host."""
    cli.environ["no_proxy"] = "127.0.0.1"  # the model
    cli.environ |= dict.fromkeys(("http_proxy", "HTTPS_PROXY"), "http://me:p%40ss@127.0.0.1:3128")
    return service(3128)


@pytest.fixture
def browse(network):
    """What the user gets from a port of their localhost: a page, or None."""

    def browse(port, address="127.0.0.1"):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with suppress(ConnectionError), network.socket(family) as client:
            client.settimeout(20)
            client.connect((address, port))
            client.sendall(b"GET /page.txt HTTP/1.0\r\n\r\n")
            return client.makefile().read().partition("\n\n")[2] or None
        return None

    return browse


class Agent:
    """In `exec` nobody can be asked. In the REPL, an unexpected question makes a step time out."""

    def __init__(self, server):
        self.terminal = self.process = None
        self._server, self._steps, self._sent = server, queue.SimpleQueue(), len(server.requests)
        server.script += [lambda request: self._steps.get()] * 100

    def send(self, step):
        """Give the model's next reply."""
        self._sent += 1
        eventually(lambda: len(self._server.requests) == self._sent)
        self._steps.put(step)

    def heard(self):
        """All that the model's next request adds."""
        try:
            eventually(lambda: len(self._server.requests) > self._sent)
        except AssertionError:
            raise AssertionError(self.terminal.text if self.terminal else "no request") from None
        messages = self._server.requests[-1]["messages"]
        last_reply = max(n for n, each in enumerate(messages) if each["role"] == "assistant")
        return "\n".join(str(each["content"]) for each in messages[last_reply + 1 :])

    def question(self):
        """The screen, once it shows a question."""
        last_choice = "no, with a message to the model"
        self.terminal.wait_for(last_choice)
        # A second look may fall in the middle of a redraw.
        return eventually(lambda: last_choice in (text := self.terminal.text) and text)

    def answer(self, key):
        question, answers = self.question(), self.terminal.text.count("You said:")
        self.terminal.send("n\r" if key == "n" else key)
        eventually(lambda: self.terminal.text.count("You said:") > answers)
        return question

    def call(self, tool, /, answer=None, **arguments):
        self.send(call(tool, **arguments))
        self.asked = answer and self.answer(answer)
        return self.heard()

    def sh(self, command, **more):
        return self.call("bash", command=command, **more)

    def end_turn(self):
        self.send(reply := f"Reply {self._sent}.")
        self.terminal.wait_for(reply)
        self.terminal.wait_until_idle()

    def finish(self):
        """What `exec` has told the user."""
        self._steps.put("Done.")
        return self.process.communicate()[1]


@pytest.fixture
def start(cli, server, repl):
    def start(*options, config="", attended=False):
        (cli.home / "config.toml").write_text(config)
        agent = Agent(server)
        if attended:
            agent.terminal = repl(*options, "Go.", columns=240, rows=40)
            # pexpect gives it half a second to end, which a busy computer may not meet.
            running.callback(agent.terminal.wait_for_exit)
            running.callback(agent.terminal.child.kill, signal.SIGKILL)
        else:
            agent.process = running.enter_context(cli.start("exec", *options, "Go."))
            running.callback(agent.process.terminate)
        return agent

    with ExitStack() as running:
        yield start
