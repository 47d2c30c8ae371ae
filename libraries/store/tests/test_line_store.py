from types import SimpleNamespace

import pytest

from pegboard import Catalog, ConfigError, SessionBusy, Store, StoreError, open_session
from pegboard_store import LineStore


@pytest.fixture
def lines():
    return {}


@pytest.fixture
def plugin(lines):
    class InMemory(LineStore):
        def session_ids(self):
            return lines

        def read_lines(self, id):
            return lines[id]

        def append_line(self, id, line):
            lines.setdefault(id, []).append(line)

        def remove_lines(self, id):
            del lines[id]

    return SimpleNamespace(pegboard_services=lambda board: [InMemory(board)])


def test_a_damaged_line_is_passed_over_with_a_warning_and_a_newer_one_refused(rig, plugin, lines):
    id = rig.start(plugin).id
    rig.run("one", "two")
    lines[id].append('{"entry": {"id"')
    assert [each.text for each in rig.start(plugin, resume=id[:6]).messages] == ["one", "two"]
    assert "Damaged entries" in rig.notices[0]
    lines[id].append('{"format": 2}')
    with pytest.raises(StoreError, match="newer Pegboard"):
        rig.start(plugin, resume=id)


def test_an_open_session_is_locked_and_sub_agents_go_with_their_parent(rig, plugin, lines):
    parent = rig.start(plugin)
    catalog = parent.board.service(Catalog)
    rig.run("main", "ok")

    async def delegate():
        async with open_session(parent.board, parent=parent) as child:
            await child.run("sub")

    rig.wait(delegate())
    assert parent.board.service(Store).latest_session(rig.workspace) == parent.id
    fork = catalog.fork_session(parent.id)
    with pytest.raises(SessionBusy):
        catalog.delete_session(parent.id)
    rig.start(plugin)
    rig.stop()  # A session in which nothing was said is not kept.
    assert len(lines) == 3
    catalog.delete_session(parent.id)
    assert list(lines) == [fork]
    with pytest.raises(ConfigError, match="There is no session"):
        catalog.describe_session(parent.id)
