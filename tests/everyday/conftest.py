import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from support.chat_server import ChatServer
from support.computer import Computer
from support.network import Network
from support.registry import Registry


@pytest.fixture
def top():
    """Not under /tmp, which the sandbox treats otherwise than the place of a real home folder."""
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


@pytest.fixture
def network():
    with closing(Network()) as network:
        yield network


@pytest.fixture
def computer(top, network):
    """It has a loopback and no other network."""
    with network.serve(ChatServer) as model:
        computer = Computer(top, model, network.enter)
        computer.cli.program = network.wrap(computer.cli.program, top / "pegboard")
        yield computer
        model.shutdown()


@pytest.fixture
def registry(network, computer):
    """The user has a rule for its port."""
    with network.serve(Registry) as registry:
        rule = f'[plugins.permissions]\nallow.domains = ["localhost:{registry.server_port}"]\n'
        computer.write({"~/.config/pegboard/config.toml": rule})
        yield registry
        registry.shutdown()
