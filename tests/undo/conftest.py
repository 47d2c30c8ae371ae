import sys

import pytest
from undo.project import Gate, Project

from support import need


@pytest.fixture
def project(request, cli, server):
    way = getattr(request, "param", "exact")
    if sys.platform != "linux":
        pytest.skip("these tests set Linux's sandboxes against each other")
    if way in ("exact", "unwatched"):
        need("bwrap")
    return Project(cli, server, way)


@pytest.fixture
def gate(tmp_path):
    (tmp_path / "gates").mkdir()
    return Gate(tmp_path / "gates/gate")
