"""Loading real entry points, from packages that each test lays out."""

import os
import sys
import uuid

import pytest

from pegboard import ConfigError

TOOL = """
import pegboard
def pegboard_tools():
    return [pegboard.tool(name={name!r})(lambda: {answer!r})]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)

    def install(name, source, keywords=""):
        module = f"plugin_{uuid.uuid4().hex}"
        (site / f"{module}.py").write_text(source)
        info = site / f"{module}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {module}\nVersion: 1.0\nKeywords: {keywords}\n")
        (info / "entry_points.txt").write_text(f"[pegboard]\n{name} = {module}\n")
        os.utime(site, ns=(0, uuid.uuid4().int >> 70))  # Both finders cache by this time.
        return module

    return install


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import not_installed", "ModuleNotFoundError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("def pegboard_tool(): pass", "no hook pegboard_tool. Did you mean pegboard_tools?"),
        ("def pegboard_tools(sesion): pass", "no argument sesion. Did you mean session?"),
        ("def pegboard_tools(): return 1 / 0", "failed in pegboard_tools: ZeroDivisionError"),
        ("def pegboard_tools(): return [print]", "cannot supply"),
        ("async def pegboard_tools(): return []", "cannot be async"),
        ("def pegboard_session(): return 1 / 0", "failed in pegboard_session"),
        ("async def pegboard_before_turn(): 1 / 0", "failed in pegboard_before_turn"),
        ("def pegboard_event(event): 1 / 0", "failed in pegboard_event"),
        ("async def pegboard_event(event): 1 / 0", "failed in pegboard_event"),
        (
            "import pegboard\n@pegboard.hookimpl(wrapper=True)\ndef pegboard_tools(): yield",
            "cannot be wrapped",
        ),
    ],
)
def test_a_broken_plugin_costs_only_itself_and_is_named_once(rig, install, source, message):
    install("broken", source)
    install("sound", TOOL.format(name="greet", answer="hello"))
    rig.start("broken", "sound")
    assert rig.run("go", "ok").status == "done"
    assert rig.call("greet").text == "hello"
    (notice,) = rig.notices
    assert "broken" in notice
    assert message in notice


@pytest.mark.parametrize(
    ("source", "keywords"),
    [
        ("import not_installed", "ai,pegboard-guard"),
        ("def pegboard_policies(): pass\ndef pegboard_typo(): pass", ""),
    ],
)
def test_a_guard_that_does_not_load_stops_the_run(rig, install, source, keywords):
    install("guard", source, keywords)
    with pytest.raises(ConfigError, match="--no-plugin guard"):
        rig.start("guard")


def test_a_disabled_plugin_is_never_imported(rig, install):
    module = install("unwanted", "")
    rig.start("unwanted", settings={"unwanted": {"enabled": False}})
    assert module not in sys.modules


def test_state_belongs_to_one_session(rig):
    rig.start().state(list).append("mine")
    assert rig.session.state(list) == ["mine"]
    assert rig.start().state(list) == []
