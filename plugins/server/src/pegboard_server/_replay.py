"""The server's messages and parts, turned back into the events that the REPL renders."""

import time
from collections import Counter
from collections.abc import Callable

import pegboard as core
from pegboard import Json


class Replay:
    def __init__(self, show: Callable[[core.Event], None]) -> None:
        self._show = show
        self._roles: dict[str, str] = {}
        self._finished: set[str] = set()
        self._thinking: set[str] = set()
        self._output: dict[str, str] = {}
        self._streamed: Counter[str] = Counter()
        """How many characters of each unfinished text have been shown."""

    def message(self, message: Json) -> None:
        info = message["info"]
        self._roles[info["id"]] = info["role"]
        for part in message["parts"]:
            self._part(part)
        self._info(info)

    def missed(self, message: Json) -> None:
        """Show what has ended and has not been shown. The rest is left to the events."""
        self.message({**message, "parts": list(filter(_has_ended, message["parts"]))})

    def event(self, type: str, properties: Json) -> None:
        match type:
            case "message.updated":
                self._info(properties["info"])
            case "message.part.updated":
                self._part(properties["part"])
            case "message.part.delta" if properties["partID"] not in self._finished:
                if properties["partID"] in self._thinking:
                    self._show(core.ThinkingDelta(properties["delta"]))
                else:
                    self._stream(properties["partID"], properties["delta"])
            case "session.notice":
                self._show(core.Notice(properties["text"], properties["level"]))
            case "session.status" if (status := properties["status"])["type"] == "retry":
                self._show(core.Retrying(status["message"], status["next"] / 1000 - time.time()))

    def failure(self, reason: str) -> None:
        self._entry(core.TurnEnded("failed", reason=reason))

    def _info(self, info: Json) -> None:
        self._roles[info["id"]] = info["role"]
        if (error := info.get("error")) and self._first_time(info["id"]):
            aborted = error["name"] == "MessageAbortedError"
            self._entry(
                core.TurnEnded("interrupted" if aborted else "failed", "", error["data"]["message"])
            )

    def _part(self, part: Json) -> None:
        if part["type"] == "tool":
            state = part["state"]
            title = state.get("title", "")
            call = core.Call(part["tool"], state["input"], part["callID"], title=title)
            self._tool(part["id"], call, state)
        elif part["type"] == "reasoning":
            self._thinking.add(part["id"])
        elif part["type"] == "text" and self._roles.get(part["messageID"]) == "user":
            if self._first_time(part["id"]):
                self._entry(core.Message.user(part["text"]))
        elif part["type"] == "text" and "end" not in part["time"]:
            self._streamed[part["id"]] = min(self._streamed[part["id"]], len(part["text"]))
            self._stream(part["id"], part["text"][self._streamed[part["id"]] :])
        elif part["type"] == "text" and self._first_time(part["id"]):
            if shown := self._streamed.pop(part["id"], 0):  # The REPL prints only what streams.
                self._show(core.TextDelta(part["text"][shown:]))
            self._entry(core.Message("assistant", (core.Text(part["text"]),)))

    def _stream(self, id: str, text: str) -> None:
        if text:
            self._streamed[id] += len(text)
            self._show(core.TextDelta(text))

    def _tool(self, id: str, call: core.Call, state: Json) -> None:
        if state["status"] == "pending" or id in self._finished:
            return
        if id not in self._output:
            self._show(core.CallStarted(core.Action(call, core.Effects())))
        details = dict(state["metadata"])
        if state["status"] == "running":
            shown, self._output[id] = self._output.get(id, ""), details["output"]
            self._show(core.CallOutput(call.id, details["output"].removeprefix(shown)))
            return
        self._finished.add(id)
        self._output.pop(id, None)
        changes = tuple(core.Change(**change) for change in details.pop("changes"))
        text, status = state.get("output") or state["error"], details.pop("outcome")
        view = core.View(**details.pop("view")) if "view" in details else None
        self._show(core.Result(text, status, (), details, changes, call.id, view=view))

    def _first_time(self, id: str) -> bool:
        is_new = id not in self._finished
        self._finished.add(id)
        return is_new

    def _entry(self, data: core.Message | core.TurnEnded) -> None:
        self._show(core.Entry("", None, 0, time.time(), "", data))


def _has_ended(part: Json) -> bool:
    times = part.get("state", part).get("time")
    return times is None or "end" in times
