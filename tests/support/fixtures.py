import os
import shutil

import pytest
from hypothesis import settings

from support.chat_server import ChatServer
from support.command import Command
from support.terminal import Terminal

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("opt_in"):
        if not os.environ.get(marker.args[0]):
            pytest.skip(f"set {marker.args[0]}=1 to run it")


@pytest.fixture
def server():
    with ChatServer() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def sandbox_proofs(tmp_path_factory):
    """What a real run has found out about the backends, which most tests need not repeat."""
    command = Command(tmp_path_factory.mktemp("proofs"))
    command("sandbox", "--", "true")
    return list(command.home.glob("cache/sandbox-proofs"))


@pytest.fixture
def cli(tmp_path, server, sandbox_proofs):
    """The real command, with `server` as its model."""
    command = Command(tmp_path)
    command.use(server)
    for folder in sandbox_proofs:
        shutil.copytree(folder, command.home / "cache" / folder.name)
    return command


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
