import os
import shutil
import signal
import sys
from contextlib import closing
from functools import partial

import pytest
from hypothesis import settings

from support import strangers
from support.chat_server import ChatServer
from support.command import Command
from support.preloaded import Preloaded
from support.terminal import Terminal

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure():
    """Under `nohup` or `&`, commands would inherit the ignoring of the signals that tests send."""
    for number in (signal.SIGINT, getattr(signal, "SIGHUP", signal.SIGINT)):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)  # A handler is not inherited.


def pytest_collection_modifyitems(items):
    """Tests that ask for more time go first, so that none is left to run alone at the end."""
    items.sort(key=lambda item: item.get_closest_marker("timeout") is None)


def pytest_runtest_setup(item):
    for marker in item.iter_markers("opt_in"):
        if not os.environ.get(marker.args[0]):
            pytest.skip(f"set {marker.args[0]}=1 to run it")


@pytest.fixture
def server():
    with ChatServer() as server:
        yield server
        server.shutdown()


@pytest.fixture
def second_server():
    with ChatServer() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def sandbox_proofs(tmp_path_factory):
    """Gives a home what a real run has found out about the backends, to save trying them again."""
    command = Command(tmp_path_factory.mktemp("proofs"))
    command("sandbox", "--", "true")

    def copy_to(home):
        for folder in command.home.glob("cache/sandbox-proofs"):
            shutil.copytree(folder, home / "cache" / folder.name)

    return copy_to


@pytest.fixture(scope="session")
def preloaded():
    if sys.platform != "linux" or os.environ.get("PEGBOARD_TEST_COLD"):
        yield None
        return
    with closing(Preloaded()) as preloaded:
        yield preloaded


@pytest.fixture
def cli(request, tmp_path, server, sandbox_proofs, preloaded):
    """The real command, with `server` as its model."""
    command = Command(tmp_path, request.node.get_closest_marker("preloaded") and preloaded)
    command.use(server)
    sandbox_proofs(command.home)
    return command


@pytest.fixture
def install(cli):
    """Installs a module's source as a plugin, for `cli` to find by its entry point."""
    return partial(strangers.install, cli)


@pytest.fixture
def repl(cli):
    """Starts the REPL in a pseudo-terminal, and waits until it has its model."""
    terminals = []

    def start(*arguments, **options):
        terminals.append(Terminal(cli, *arguments, **options))
        terminals[-1].wait_for("openai-compatible/scripted")
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.child.close(force=True)
