"""Retries, the fallback model, settings, and what is left out of a request."""

import asyncio
import re
from types import SimpleNamespace

import pytest

from pegboard import (
    Call,
    ConfigError,
    Effects,
    Image,
    ProviderError,
    Reply,
    Result,
    Retrying,
    Text,
    TextDelta,
    Thinking,
    tool,
)
from pegboard._agent import requests
from pegboard.testing import ScriptedProvider, call

BUSY = ProviderError("Busy.", "transient")
PICTURE = Image("image/png", "AAAA")


@tool(effects=Effects())
def photo() -> Result:
    """Take a picture."""
    return Result("Taken.", images=(PICTURE,))


CAMERA = SimpleNamespace(pegboard_tools=lambda: [photo])


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(requests, "FIRST_WAIT_SECONDS", 0.001)


def waits(rig):
    return [event.seconds for event in rig.events if isinstance(event, Retrying)]


def asked(rig):
    return [request.model.name for request in rig.model.requests]


def test_waits_double_with_jitter_until_the_retries_run_out(rig):
    rig.start()
    assert rig.run("Go", *[BUSY] * 6).reason == "Busy."
    ratios = [seconds / (0.001 * 2**number) for number, seconds in enumerate(waits(rig))]
    assert len(set(ratios)) == 4
    assert all(0.75 <= ratio <= 1.25 for ratio in ratios)


def test_overload_is_ridden_out_until_its_time_is_up_unless_there_is_a_fallback(rig):
    overloaded = ProviderError("Overloaded.", "transient", overloaded=True)
    rig.start()
    assert rig.run("Go", *[overloaded] * 7, "Through.").answer == "Through."
    rig.start(overload_seconds=0.05)
    assert rig.run("Go", *[overloaded] * 9).reason == "Overloaded."
    rig.model.script.clear()
    rig.start(fallback_model="scripted/spare")
    rig.run("Go", *[overloaded] * 5, "Spare.")
    assert asked(rig)[-2:] == ["scripted/model", "scripted/spare"]


def test_an_empty_reply_is_asked_for_again_and_then_fails(rig):
    rig.start(retries=1)
    assert rig.run("Go", " ", "Here.").answer == "Here."
    ended = rig.run("Go", "", Reply((Thinking("Hm."),)))
    assert (ended.status, ended.reason) == ("failed", "The model's reply was empty.")


def test_a_fallback_model_that_fails_too_ends_the_turn(rig):
    rig.start(fallback_model="scripted/spare", retries=0)
    assert rig.run("Go", BUSY, BUSY, "Never.").status == "failed"
    assert asked(rig) == ["scripted/model", "scripted/spare"]


@pytest.mark.parametrize("kind", ["auth", "model", "request", "image", "thinking"])
def test_a_mistake_is_neither_retried_nor_hidden_by_the_fallback(rig, kind):
    rig.start(fallback_model="scripted/spare")
    assert rig.run("Go", ProviderError("Wrong.", kind), "Never.").reason == "Wrong."
    assert asked(rig) == ["scripted/model"]


def test_progress_with_nothing_to_show_is_no_stall(rig):
    class Slow(ScriptedProvider):
        name = "slow"

        async def stream(self, request):
            for _ in range(25):
                await asyncio.sleep(0.05)
                yield TextDelta("")
            yield Reply((Text("Done."),))

    rig.start(
        SimpleNamespace(pegboard_providers=lambda: [Slow()]), model="slow/m", stall_seconds=0.5
    )
    assert rig.run("Go").answer == "Done."
    assert not [event for event in rig.events if isinstance(event, TextDelta | Retrying)]


def test_a_refused_signature_is_sent_again_once_without_thinking(rig):
    rig.start(CAMERA, effort="high")
    signed = Reply((Thinking("Hm.", {"signature": "old"}), Call("photo")))
    refusal = ProviderError("Invalid signature.", "thinking")
    assert rig.run("Go", signed, refusal, signed, "Done.").answer == "Done."
    thoughts = [repr(request.messages).count("Hm.") for request in rig.model.requests]
    assert thoughts == [0, 1, 0, 1]
    assert [request.effort for request in rig.model.requests] == ["high", "high", None, "high"]
    assert rig.run("More", refusal, refusal, "Never.").status == "failed"


def test_a_refused_image_gives_way_to_a_note_from_then_on(rig):
    rig.start(CAMERA)
    refusal = ProviderError("Image too large.", "image")
    assert rig.run("Go", call("photo"), refusal, "Blind.").answer == "Blind."
    rig.run("More", "Still blind.")
    for request in rig.model.requests[2:]:
        (result,) = request.messages[2].results
        assert not result.images
        assert "server refused it" in result.text
    assert rig.results[0].images == (PICTURE,)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"roles": {"summariser": "a/b"}}, "no role summariser. Did you mean summarizer?"),
        ({"effort": "hihg"}, "Did you mean high?"),
        ({"temperature": float("nan")}, "temperature must be a number"),
        ({"retries": -1}, "retries must be a number"),
    ],
)
def test_a_wrong_setting_names_its_fix(rig, config, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        rig.start("compaction", **config)


def test_a_new_order_of_the_same_tools_keeps_the_prefix(rig):
    tools = [photo, tool(name="other")(photo.function)]
    session = rig.start(SimpleNamespace(pegboard_tools=lambda: tools))
    rig.run("Go", "One.")
    tools.reverse()
    rig.wait(session.use_model())
    rig.run("More", "Two.")
    assert rig.model.requests[0].tools == rig.model.requests[1].tools
