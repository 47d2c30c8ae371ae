"""The token callback."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from pegboard import ConfigError, Message, Retrying
from pegboard.testing import Refusal
from pegboard_llm import ChatProvider, Endpoint


@pytest.fixture
def start(rig, wire_server):
    def start(token, model="acme/model", **settings):
        def providers(session):
            endpoint = Endpoint(base_url=wire_server.url, **settings)
            return [ChatProvider(session, "acme", endpoint, token=token)]

        return rig.start(SimpleNamespace(pegboard_providers=providers), model=model)

    return start


@pytest.fixture(params=["plain", "async"])
def token(request):
    """Gives a new token each time, and keeps its arguments in `asked`."""

    def plain(refresh):
        callback.asked.append(refresh)
        return f"token-number-{len(callback.asked)}\n"

    async def asynchronous(refresh):
        return plain(refresh)

    callback = plain if request.param == "plain" else asynchronous
    callback.asked = []
    return callback


def sent(server):
    return [request.headers["authorization"].rpartition("-")[2] for request in server.requests]


def test_a_token_is_kept_until_a_401_and_the_user_sees_no_failure(rig, start, token, wire_server):
    start(token)
    wire_server.script += ["One.", Refusal(401), "Two.", "Three."]
    assert [rig.run("Go").answer for _ in range(3)] == ["One.", "Two.", "Three."]
    assert (sent(wire_server), token.asked) == (["1", "1", "2", "2"], [False, True])
    assert not [event for event in rig.events if isinstance(event, Retrying)]


def test_a_second_401_ends_the_turn_and_shows_neither_token(rig, start, token, wire_server):
    start(token)
    wire_server.script += [Refusal(401), Refusal(401, "token-number-1 or token-number-2"), "Hi."]
    assert rig.run("Go").reason == (
        "acme wants a valid key. Sign in again. HTTP 401: [key] or [key]."
    )
    assert sent(wire_server) == ["1", "2"]
    assert rig.run("Again").answer == "Hi."


def test_requests_that_are_rejected_together_share_one_refresh(rig, start, token, wire_server):
    session, both = start(token), threading.Barrier(2, timeout=30)

    def reject(_):
        both.wait()
        return Refusal(401)

    async def ask_twice():
        asking = (session.complete([Message.user("Hi")], purpose="test") for _ in range(2))
        await asyncio.gather(*asking)

    wire_server.script += [reject, reject, "One.", "Two."]
    rig.wait(ask_twice())
    assert (sent(wire_server), token.asked) == (["1", "1", "2", "2"], [False, True])


def test_a_variable_that_is_set_wins_and_is_not_sent_twice(rig, start, token, wire_server):
    rig.environ["ACME_API_KEY"] = "the-variable"
    start(token, key_variable="ACME_API_KEY")
    wire_server.script.append(Refusal(401))
    assert "Check ACME_API_KEY." in rig.run("Go").reason
    assert (sent(wire_server), token.asked) == (["variable"], [])

    del rig.environ["ACME_API_KEY"]
    start(token, key_variable="ACME_API_KEY")
    assert token.asked == [False]


def test_a_provider_is_the_default_only_once_the_user_has_signed_in(start):
    assert start(lambda _: "token", model=None, default_model="big").model.name == "acme/big"
    with pytest.raises(ConfigError, match="No model is chosen"):
        start(lambda _: None, model=None, default_model="big")


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (lambda _: None, "acme needs you to sign in"),
        (lambda _: {}["access_token"], "callback of acme failed: KeyError"),
        (lambda _: "a\r\nX-Injected: b", "callback of acme does not give a key"),
    ],
)
def test_a_callback_that_gives_no_token_is_named(start, callback, message):
    with pytest.raises(ConfigError, match=message):
        start(callback)
