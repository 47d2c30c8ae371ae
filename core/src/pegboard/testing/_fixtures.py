"""The pytest plugin, found by entry point."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from pegboard.testing._rig import Rig
from pegboard.testing._wire_server import WireServer


@pytest.fixture
def rig(tmp_path: Path) -> Iterator[Rig]:
    """A scratch workspace and home, a scripted model and a scripted user."""
    with closing(Rig(tmp_path)) as rig:
        yield rig


@pytest.fixture
def wire_server() -> Iterator[WireServer]:
    """A scripted model server on loopback, for testing a provider."""
    with WireServer() as server:
        yield server
