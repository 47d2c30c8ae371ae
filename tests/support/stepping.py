"""The real command in the middle of a turn, with the test as its model and as its user."""

import queue
from contextlib import ExitStack, closing

import pytest

from pegboard.testing import Rig, call
from support import eventually, lacking

LAST_CHOICE = "no, with a message to the model"


class Agent:
    """In `exec` nobody can be asked. In the REPL, `question` is what the last step asked."""

    def __init__(self, server):
        self.terminal = self.question = None
        self._server, self._steps = server, queue.SimpleQueue()
        self._requests = len(server.requests) + 1
        server.script.append(self._next_step)

    def step(self, *calls, answer="n", message=""):
        """The results of one step's calls."""
        self._server.script.append(self._next_step)
        self._requests += 1
        mark = f"Step {self._requests}."
        self._steps.put([mark, *calls])
        self.question = eventually(lambda: self._question_after(mark) or self._has_results())
        if self.question is True:
            self.question = None
        else:
            self.terminal.send(answer)
            if answer == "n":
                self.terminal.wait_for("Add a message")
                self.terminal.enter(message)
            eventually(self._has_results)
        return self._server.results[-len(calls) :]

    def call(self, tool, /, answer="n", **arguments):
        return self.step(call(tool, **arguments), answer=answer)[0]

    def sh(self, command, **more):
        return self.call("bash", command=command, **more)

    def works(self, command, **more):
        result = self.sh(command, **more)
        assert not result.startswith("Refused")
        return "[Exit status" not in result

    def asks(self, tool, /, **arguments):
        assert self.call(tool, **arguments).startswith("Refused") == bool(self.question)
        return bool(self.question)

    def finish(self):
        self._steps.put("Done.")
        eventually(lambda: not self._server.script)

    def _next_step(self, request):
        return self._steps.get()

    def _has_results(self):
        return len(self._server.requests) == self._requests

    def _question_after(self, mark):
        shown = self.terminal.text.partition(mark)[2] if self.terminal else ""
        return shown if LAST_CHOICE in shown else None


@pytest.fixture
def start(cli, server, repl):
    """Starts `exec`, or the REPL if `attended`. `rules` is the `[plugins.permissions]` table."""

    def start(*options, rules="", attended=False):
        running.close()
        with (cli.home / "config.toml").open("w") as config:
            config.write(f"[plugins.permissions]\n{rules}")
        agent = Agent(server)
        if attended:
            agent.terminal = repl(*options, "Go.", columns=160, rows=40)
            running.callback(agent.terminal.child.close, force=True)
        else:
            process = cli.start("exec", *options, "Go.")
            running.callback(process.communicate)
        running.callback(agent.finish)
        return agent

    with ExitStack() as running:
        yield start


@pytest.fixture(scope="session")
def both_backends(tmp_path_factory):
    with closing(Rig(tmp_path_factory.mktemp("backends"))) as rig:
        if len(rig.wait(rig.start("bubblewrap", "landlock").limits.backends())) < 2:
            lacking("bubblewrap and Landlock do not both work here")
