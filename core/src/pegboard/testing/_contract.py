"""What every provider must do, as tests to inherit."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import pegboard as api
from pegboard.testing._rig import Rig
from pegboard.testing._scripted import call
from pegboard.testing._wire_server import Broken, Refusal, WireServer
from pegboard.testing._wires.base import Wire

KEY = "sk-contract-0123456789"
PIXEL = api.Image(
    "image/png",
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC",
)
PARTIAL = api.Reply((api.Text("Void "), api.Text("words "), call("echo", text="never")))


@api.tool(effects=api.Effects())
def echo(text: str = "nothing") -> str:
    """Say it back."""
    return text


@api.tool(effects=api.Effects())
def photo() -> api.Result:
    """Take a picture."""
    return api.Result("A picture.", images=(PIXEL,))


class ProviderContract:
    """Subclass it as `TestSomething`, and set `plugin` and `model`.

    The provider is pointed at a `WireServer` with `base_url`. Override `config` if yours is told
    in another way, and set `wires` if it speaks an API of its own.
    """

    plugin: object
    """The name of the installed plugin, or an object with hooks."""
    model: str
    key_variable = ""
    """Where the provider looks for a key, if it takes one."""
    wires: Sequence[Wire] = ()

    def config(self, url: str) -> api.Json:
        """Keywords for `Rig.start`."""
        return {"base_url": url}

    @contextmanager
    def _serving(self, rig: Rig, *script: object, **config: Any) -> Iterator[WireServer]:
        with WireServer(*self.wires) as server:
            server.script += script
            if self.key_variable:
                rig.environ[self.key_variable] = KEY
            tools = SimpleNamespace(pegboard_tools=lambda: [echo, photo])
            rig.start(self.plugin, tools, model=self.model, **self.config(server.url), **config)
            yield server
            rig.stop()
            assert not server.invalid, server.invalid

    def _failure(self, rig: Rig, *script: object, **config: Any) -> api.ProviderError:
        """The error of a single request, which the provider must not have sent again."""
        with self._serving(rig, *script, retries=0, **config) as server:
            try:
                reply = rig.wait(rig.session.complete([api.Message.user("Hi")], purpose="test"))
            except api.ProviderError as error:
                assert len(server.requests) == 1
                return error
        raise AssertionError(f"The failure was taken for a reply: {reply}")

    def test_text_is_shown_while_the_stream_is_still_open(self, rig: Rig) -> None:
        with self._serving(rig, Broken("stalls", PARTIAL), retries=0, stall_seconds=30):
            session = rig.session
            session.subscribe(lambda e: session.cancel() if isinstance(e, api.TextDelta) else None)
            assert rig.run("Go").status == "interrupted"
            assert session.messages[-1].text.startswith("Vo")

    def test_text_arrives_whole(self, rig: Rig) -> None:
        text = 'Grüße, "世界" 🌍\u2028\n\ndata: no'
        with self._serving(rig, text) as server:
            assert rig.run(text) == api.TurnEnded("done", text)
        deltas = [event.text for event in rig.events if isinstance(event, api.TextDelta)]
        assert "".join(deltas) == server.requests[0].messages[0].text == text

    def test_calls_run_and_their_results_go_back(self, rig: Rig) -> None:
        step = ["Both.", call("echo", text="one\n"), call("echo")]
        with self._serving(rig, step, "Done.") as server:
            assert rig.run("Go").answer == "Done."
        sent = server.requests[1].messages
        assert [each.arguments for said in sent for each in said.calls] == [{"text": "one\n"}, {}]
        assert [each.text for said in sent for each in said.results] == ["one\n", "nothing"]

    def test_thinking_is_shown_and_goes_back(self, rig: Rig) -> None:
        with self._serving(rig, [api.Thinking("Let me see."), call("echo")], "Done.") as server:
            assert rig.run("Go").answer == "Done."
        shown = [event.text for event in rig.events if isinstance(event, api.ThinkingDelta)]
        assert "".join(shown) == "Let me see."
        assert server.requests[1].messages[1].blocks[0] == api.Thinking("Let me see.")

    def test_another_models_history_makes_a_valid_request(self, rig: Rig) -> None:
        foreign = {"signature": "theirs", "extra_content": "theirs"}
        made = api.Call("echo", id="functions.echo:0" * 5, opaque=foreign)
        rig.model.script += [api.Reply((api.Thinking("theirs", foreign), made)), "Done."]
        with self._serving(rig, "Again.") as server:
            rig.wait(rig.session.use_model("scripted/model"))
            rig.run("Go")
            rig.wait(rig.session.use_model(self.model))
            assert rig.run("More").answer == "Again."
        assert b"theirs" not in server.requests[0].raw

    def test_each_request_begins_with_the_one_before(self, rig: Rig) -> None:
        with self._serving(rig, call("echo"), "One.", "Two.") as server:
            assert [rig.run("Go").answer, rig.run("More").answer] == ["One.", "Two."]
        first, second, third = (request.messages for request in server.requests)
        assert second[: len(first)] == first
        assert third[: len(second)] == second

    def test_cached_tokens_are_counted_once(self, rig: Rig) -> None:
        usage = api.Usage(fresh=9, cache_read=17_102, output=5)
        with self._serving(rig, api.Reply((api.Text("Hi."),), usage)):
            rig.run("Go")
        assert rig.session.log.usage == usage

    def test_a_reply_cut_for_length_is_continued(self, rig: Rig) -> None:
        with self._serving(rig, api.Reply((api.Text("Half "),), cut_off=True), "whole."):
            assert rig.run("Go").answer == "Half whole."

    def test_images_arrive_from_the_user_and_from_tools(self, rig: Rig) -> None:
        with self._serving(rig, call("photo"), "Red.") as server:
            assert rig.wait(rig.session.run(api.Message.user("Look", PIXEL))).answer == "Red."
        assert [each.raw.count(PIXEL.base64.encode()) for each in server.requests] == [1, 2]

    def test_a_rate_limit_is_transient_and_says_how_long(self, rig: Rig) -> None:
        error = self._failure(rig, Refusal(429, "Slow down", {"Retry-After": "60"}))
        assert (error.kind, error.retry_after) == ("transient", 60)

    def test_a_server_error_is_transient(self, rig: Rig) -> None:
        assert self._failure(rig, Refusal(503)).kind == "transient"

    def test_a_stream_that_ends_early_is_transient(self, rig: Rig) -> None:
        assert self._failure(rig, Broken("ends", PARTIAL)).kind == "transient"

    def test_a_dropped_connection_is_transient(self, rig: Rig) -> None:
        assert self._failure(rig, Broken("drops", PARTIAL)).kind == "transient"

    def test_an_error_inside_a_stream_is_transient(self, rig: Rig) -> None:
        assert self._failure(rig, Broken("errs", PARTIAL)).kind == "transient"

    def test_pings_do_not_hide_a_stall(self, rig: Rig) -> None:
        assert "stalled" in str(self._failure(rig, Broken("stalls", PARTIAL), stall_seconds=1))

    def test_a_prompt_that_is_too_long_is_an_overflow(self, rig: Rig) -> None:
        refusal = Refusal(400, "prompt is too long: 210000 tokens > 200000 maximum")
        assert self._failure(rig, refusal).kind == "overflow"

    def test_a_wrong_model_fails_at_once(self, rig: Rig) -> None:
        assert self._failure(rig, Refusal(404, "The model does not exist")).kind == "model"

    def test_a_bad_key_fails_at_once_and_is_never_shown(self, rig: Rig) -> None:
        with self._serving(rig, Refusal(401, f"Incorrect API key provided: {KEY}")) as server:
            assert rig.run("Go").status == "failed"
        (request,) = server.requests
        if self.key_variable:
            assert any(KEY in value for value in request.headers.values())
            assert KEY not in json.dumps([entry.to_json() for entry in rig.session.log.entries])
            assert KEY not in repr(rig.events)

    def test_a_stream_can_be_cancelled_and_the_session_goes_on(self, rig: Rig) -> None:
        def cancel_at_text(event: api.Event) -> None:
            if isinstance(event, api.TextDelta):
                asyncio.get_running_loop().call_soon(rig.session.cancel)

        with self._serving(rig, Broken("stalls", PARTIAL), "Back."):
            unsubscribe = rig.session.subscribe(cancel_at_text)
            assert rig.run("Go").status == "interrupted"
            unsubscribe()
            assert rig.run("Again").answer == "Back."
