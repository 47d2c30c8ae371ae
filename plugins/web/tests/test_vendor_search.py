import pytest

import pegboard_web._search
from pegboard import Prices
from pegboard.testing import Refusal
from support.streams import PAGE, anthropic_search, openai_search

CLAUDE, GPT = "anthropic/claude-sonnet-5-6", "openai/gpt-6.2-sol"
ALLOWED = {"allow": {"domains": ["html.duckduckgo.com"]}}


@pytest.fixture
def start(rig, wire_server, monkeypatch):
    monkeypatch.setattr(pegboard_web._search, "_duckduckgo", lambda *_: [("Duck", "", "")])
    rig.environ |= {"ANTHROPIC_API_KEY": "key", "OPENAI_API_KEY": "key"}

    def start(model=CLAUDE, permissions=ALLOWED, **web):
        plugins = ("anthropic", "openai", "web", "costs", "permissions", "bubblewrap")
        config = {"model": model, "base_url": wire_server.url, "effort": "max"}
        settings = {"web": web, "permissions": permissions}
        return rig.start(*plugins, settings=settings, allow_all=False, interactive=False, **config)

    return start


@pytest.mark.parametrize(("model", "stream"), [(CLAUDE, anthropic_search), (GPT, openai_search)])
def test_the_vendor_searches_and_is_paid_for_it(rig, wire_server, start, model, stream):
    session = start(model)
    wire_server.script += [stream(), "Hi."]
    found = rig.call("web_search", query="a page").text
    assert f"Page: {PAGE}" in found
    assert found.endswith("It says so.")
    assert session.board.service(Prices).cost(model, session.log.usage) == pytest.approx(0.012)
    assert "counted in the cost: 1." in rig.command("/cost")
    rig.run("Go")
    search, turn = wire_server.requests
    assert b'"effort":"low"' in search.raw
    assert b'"type":"web_search' not in turn.raw  # There, no policy could judge it.


@pytest.mark.parametrize(
    "permissions",
    [
        {},
        ALLOWED | {"deny": {"tools": ["web_search"]}},
        {"deny": {"domains": ["*.duckduckgo.com"]}},
    ],
)
def test_whatever_stops_our_search_stops_the_vendors(rig, wire_server, start, permissions):
    start(permissions=permissions)
    assert rig.call("web_search", query="a").status == "denied"
    assert wire_server.requests == []


def test_a_named_engine_is_used_as_is_ours_when_the_vendor_fails(rig, wire_server, start):
    start(search="duckduckgo")
    assert rig.call("web_search", query="a").text.strip() == "Duck"
    assert wire_server.requests == []
    start()
    wire_server.script += ["From memory.", Refusal(400, "Web search is not enabled")]
    assert [rig.call("web_search", query="a").text.strip() for _ in range(3)] == ["Duck"] * 3
    assert len(wire_server.requests) == 2
    assert "No search was run" in rig.notices[-2]
    assert "is not enabled" in rig.notices[-1]
