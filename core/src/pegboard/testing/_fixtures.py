"""The pytest plugin, found by entry point."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from pegboard.testing._rig import Rig


@pytest.fixture
def rig(tmp_path: Path) -> Iterator[Rig]:
    """A scratch workspace and home, a scripted model and a scripted user."""
    with closing(Rig(tmp_path)) as rig:
        yield rig
