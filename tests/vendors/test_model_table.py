"""What we know of models, against the vendors' SDKs and against pi-ai's table."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import get_args

import pytest

from pegboard import Effort, Message, Prices, Usage
from pegboard_anthropic import Settings
from pegboard_llm._table import _rows, parse_name
from pegboard_openai._presets import PRESETS
from support import lacking

PI = Path(__file__).with_name("node_modules") / "pi-ai/dist/providers/data"
DEFAULTS = {"anthropic": Settings().default_model} | {
    name: preset.default_model for name, (_, preset) in PRESETS.items() if preset.default_model
}
# The SDK names these, and neither their vendor nor any table gives a window.
UNPUBLISHED = {"gpt-rosalind-research"}
# The SDK marks only its chat models as deprecated. These have been shut down too.
SHUT_DOWN = r"o[134]-|computer-use|gpt-5-(codex|pro)|gpt-5.1-codex-max"
# These are another model, sold on other terms.
EDITION = r"-(law|healthcare)$"


def outside(provider):
    """pi-ai's models for chat, by id."""
    if not PI.is_dir():
        lacking("pi-ai is not installed. Run .ci/model-table")
    apis = json.loads((PI / f"{provider.replace('gemini', 'google')}.json").read_text())
    return {m["id"]: m for api in apis.values() for m in api.values() if m.get("type") == "chat"}


def efforts_of(theirs):
    """A level that its map lacks is taken, apart from the top two. One mapped to null is not."""
    levels = theirs.get("thinkingLevelMap", {})
    return {
        effort
        for effort in (get_args(Effort) if theirs["reasoning"] else ())
        if levels.get(effort.replace("none", "off"), effort not in ("xhigh", "max"))
    }


@pytest.fixture
def session(rig, wire_server):
    rig.environ |= {f"{name.upper()}_API_KEY": "key" for name in DEFAULTS}
    here = {"base_url": wire_server.url}
    endpoints = {name: here for name in DEFAULTS if name != "anthropic"}
    settings = {"anthropic": here, "openai": {"endpoints": endpoints}}
    return rig.start("anthropic", "openai", "costs", settings=settings)


def load(rig, name):
    rig.wait(rig.session.use_model(name))
    return rig.session.model


def named_in(kind):
    return [kind] if isinstance(kind, str) else [n for e in get_args(kind) for n in named_in(e)]


def test_every_current_model_that_an_sdk_names_has_a_window_of_its_own(rig, session):
    from anthropic.types import Model
    from openai.types.shared import chat_model, responses_model

    notes = Path(chat_model.__file__).read_text().partition("Deprecated values:")[2]
    deprecated = {*re.findall(r'"([^"\s]+)"', notes), *UNPUBLISHED}
    current = [f"anthropic/{id}" for id in named_in(Model)] + [
        f"openai/{id}"
        for id in named_in(responses_model.ResponsesModel)
        if id not in deprecated and not re.match(SHUT_DOWN, id)
    ]
    assert {f"{name}/{DEFAULTS[name]}" for name in ("anthropic", "openai")} <= {*current}
    # A relative's window would do for a user, but would keep this test from ever failing.
    rows = {parse_name(id) for id in _rows("openai")}
    assert [name for name in current if parse_name(re.sub(EDITION, "", name)) not in rows] == []
    assert [name for name in current if not load(rig, name).context_window] == []


@pytest.mark.parametrize("provider", DEFAULTS)
def test_a_default_model_is_current_and_gets_only_what_it_takes(
    rig, session, wire_server, provider
):
    table = outside(provider)
    theirs, name = table[DEFAULTS[provider]], parse_name(DEFAULTS[provider])
    line = [each for each in map(parse_name, table) if each.words == name.words]
    assert all(each.version <= name.version for each in line if each.version < (99,))
    model = load(rig, f"{provider}/{DEFAULTS[provider]}")
    assert session.board.service(Prices).cost(model.name, Usage(fresh=1000)) > 0
    assert model.images == ("image" in theirs["input"])

    taken = efforts_of(theirs)
    for effort in (None, *get_args(Effort)):
        session.config = replace(session.config, effort=effort, temperature=0.5)
        wire_server.script.append("Hi.")
        rig.wait(session.complete([Message.user("Hi")], purpose="test"))
        body = wire_server.requests[-1].body
        sent = body.get("reasoning_effort") or (
            body.get("reasoning") or body.get("output_config") or {}
        ).get("effort")
        sent = "none" if body.get("thinking") == {"type": "disabled"} else sent
        assert sent == effort if effort in (None, *taken) else sent in taken - {"none"}, effort
        assert body.get("max_tokens", 0) <= theirs["maxTokens"]
        assert (
            theirs.get("compat", {}).get("supportsTemperature", True) or "temperature" not in body
        )


@pytest.mark.parametrize("provider", sorted(DEFAULTS.keys() - {"openrouter"}))
def test_each_row_of_our_table_agrees_with_the_outside_one(rig, session, provider):
    rows = {parse_name(id) for id in _rows(provider)}
    both = {id: theirs for id, theirs in outside(provider).items() if parse_name(id) in rows}
    assert both
    for id, theirs in both.items():
        model, window = load(rig, f"{provider}/{id}"), theirs["contextWindow"]
        # pi-ai may count the output in, or stop at the price tier.
        assert window in (model.context_window, model.context_window + theirs["maxTokens"]) or (
            window == model.price_tier
        ), id
        tiers = [tier["inputTokensAbove"] for tier in theirs["cost"].get("tiers", ())]
        assert model.price_tier == min(tiers, default=None), id
        assert model.max_output_tokens in (None, theirs["maxTokens"]), id
        compat = theirs.get("compat", {})
        if provider == "anthropic":
            assert model.thinking_budget != compat.get("forceAdaptiveThinking", False), id
        if not model.thinking_budget:  # pi-ai sends low for minimal where a model lacks that.
            assert {*model.efforts} - {"minimal"} == efforts_of(theirs) - {"minimal"}, id
        assert model.freeform_tools == compat.get("supportsOpenAIGrammarTools", False), id
