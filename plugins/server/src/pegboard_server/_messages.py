"""A session's events as OpenCode's messages and parts.

Stored entries and live events take the same path, and ids come from the log, so a message is the
same whether it was watched or read later.
"""

import time
from collections.abc import Callable, Iterable
from typing import Any

import pegboard as core
from pegboard import Entry, Json

Publish = Callable[[str, Json], None]

OUTPUT_TAIL = 2000
OUTPUT_EVERY_SECONDS = 0.25


def millis(seconds: float | None = None) -> int:
    return int((time.time() if seconds is None else seconds) * 1000)


class Messages:
    def __init__(self, session_id: str, board: core.Board, path: Iterable[Entry]) -> None:
        self.all: list[Json] = []
        self.entry_ids: dict[str, str] = {}
        """The entry behind each message."""
        self.model, self.agent = "", "build"
        self.publish: Publish = lambda type, properties: None
        self._session_id, self._board = session_id, board
        self._said: Json | None = None  # the user's latest message
        self._step: Json | None = None  # the reply that is streaming
        self._stem = self._asked = ""
        self._in_turn = False
        self._tools: dict[str, Json] = {}
        self._titles: dict[str, str] = {}
        self._since = self._last_output = 0.0
        for entry in path:
            self.hear(entry)

    def hear(self, event: core.Event) -> None:
        match event:
            case core.TextDelta(text):
                self._delta("text", text)
            case core.ThinkingDelta(text):
                self._delta("reasoning", text)
            case core.Retrying() if self._step:
                for part in self._step["parts"]:
                    self._set(part, text="")
            case core.CallStarted(action) if action.call.id in self._tools:
                self._titles[action.call.id] = action.call.summary  # It may have been rewritten.
                self._running(self._tools[action.call.id], "")
            case core.CallOutput(call_id, text) if call_id in self._tools:
                self._output(self._tools[call_id], text)
            case Entry():
                self._entry(event)
                if isinstance(event.data, core.Message | core.Result | core.TurnStarted):
                    self._since = event.time

    def _entry(self, entry: Entry) -> None:
        match entry.data:
            case core.Prefix(model=model):
                self.model = model
                if self.all and self.all[-1]["info"]["role"] == "user":  # It was logged first.
                    self._update(self.all[-1], model=self._named_model())
            case core.Message(origin="attachment") as message if self._said:
                self._images(self._said, message)
            case core.Message(role="user") as message:
                self._user(entry, message)
            case core.Message() as message:
                self._assistant(entry, message)
            case core.Result() as result if result.call_id in self._tools:
                self._result(self._tools.pop(result.call_id), result, entry.time)
            case core.Charge(model, "turn", usage, finished=True) if self.all:
                prices = self._board.service(core.Prices)
                cost = (prices and prices.cost(model, usage)) or 0
                self._update(self.all[-1], cost=cost, tokens=_tokens(usage))
            case core.TurnEnded() as ended:
                if ended.status != "done":
                    self._unfinished(entry, ended)
                self._step, self._in_turn = None, False

    def _unfinished(self, entry: Entry, ended: core.TurnEnded) -> None:
        if not self._in_turn:  # Not even the user's message could be saved.
            self._stem = f"msg_{entry.seq:08x}{entry.id}"
        is_replied = self._in_turn and self.all[-1]["info"]["role"] == "assistant"
        step = self._step or (self.all[-1] if is_replied else self._open_step())
        name = "MessageAbortedError" if ended.status == "interrupted" else "UnknownError"
        times = {"completed": millis(entry.time), **step["info"]["time"]}
        self._update(step, error={"name": name, "data": {"message": ended.reason}}, time=times)

    def _user(self, entry: Entry, message: core.Message) -> None:
        self._step, self._stem = None, f"msg_{entry.seq:08x}{entry.id}"
        self._in_turn = True
        info = {"role": "user", "model": self._named_model()}
        said = self._said = self._add(f"{self._stem}0", entry.time, info)
        self._asked = said["info"]["id"]
        self.entry_ids[self._asked] = entry.id
        self._set(self._part(said, "0", "text"), text=message.text)
        self._images(said, message)

    def _images(self, said: Json, message: core.Message) -> None:
        for block in message.blocks:
            if isinstance(block, core.Image):
                part = self._part(said, f"1{len(said['parts']):03}", "file")
                url = f"data:{block.media_type};base64,{block.base64}"
                self._set(part, mime=block.media_type, url=url)

    def _assistant(self, entry: Entry, message: core.Message) -> None:
        step = self._open_step()
        self._step, self._stem = None, f"msg_{entry.seq:08x}{entry.id}"
        self.entry_ids[step["info"]["id"]] = entry.id
        times = {"start": step["info"]["time"]["created"], "end": millis(entry.time)}
        thought = "".join(each.text for each in message.blocks if isinstance(each, core.Thinking))
        for kind, text in (("reasoning", thought), ("text", message.text)):
            if text or any(part["type"] == kind for part in step["parts"]):
                self._set(self._text_part(step, kind), text=text, time=times)
        for index, call in enumerate(message.calls):
            part = self._tools[call.id] = self._part(step, f"2{index:03}", "tool")
            self._titles[call.id] = call.summary
            state = {"status": "pending", "input": call.arguments, "raw": ""}
            self._set(part, callID=call.id, tool=call.name, state=state)
        finish = "tool-calls" if message.calls else "stop"
        self._update(
            step, finish=finish, time={"created": times["start"], "completed": times["end"]}
        )

    def _open_step(self) -> Json:
        if self._step is None:
            info = {
                "role": "assistant",
                "parentID": self._asked,
                **self._named_model(),
                "mode": self.agent,
                "path": {"cwd": str(self._board.cwd), "root": str(self._board.project)},
                "cost": 0,
                "tokens": _tokens(core.Usage()),
            }
            # Its own entry does not exist yet, so it is named after the message that it follows.
            self._step = self._add(f"{self._stem}1", self._since, info)
        return self._step

    def _named_model(self) -> Json:
        provider, _, model = self.model.partition("/")
        return {"providerID": provider, "modelID": model}

    def _delta(self, kind: str, text: str) -> None:
        part = self._text_part(self._open_step(), kind)
        part["text"] += text
        where = {"messageID": part["messageID"], "partID": part["id"]}
        self.publish("message.part.delta", {**where, "field": "text", "delta": text})

    def _text_part(self, step: Json, kind: str) -> Json:
        found: list[Json] = [part for part in step["parts"] if part["type"] == kind]
        if not found:
            found.append(self._part(step, "0" if kind == "reasoning" else "1", kind))
            self._set(found[0], text="", time={"start": step["info"]["time"]["created"]})
        return found[0]

    def _running(self, part: Json, output: str) -> None:
        state = part["state"]
        title = self._titles[part["callID"]]
        running = {"status": "running", "input": state["input"], "title": title}
        started = state.get("time", {"start": millis(self._since)})
        self._set(part, state={**running, "metadata": {"output": output}, "time": started})

    def _output(self, part: Json, text: str) -> None:
        shown = part["state"].setdefault("metadata", {"output": ""})
        shown["output"] = (shown["output"] + text)[-OUTPUT_TAIL:]
        if time.monotonic() - self._last_output > OUTPUT_EVERY_SECONDS:
            self._last_output = time.monotonic()
            self._running(part, shown["output"])

    def _result(self, part: Json, result: core.Result, ended: float) -> None:
        changes = [vars(change) for change in result.changes]
        view = {"view": vars(result.view)} if result.view else {}
        state = {
            "input": part["state"]["input"],
            "metadata": {**result.details, "outcome": result.status, "changes": changes, **view},
            "time": {"start": millis(self._since), "end": millis(ended)},
            "title": self._titles.pop(result.call_id),
        }
        if result.status == "ok":
            self._set(part, state={"status": "completed", "output": result.text, **state})
        else:
            self._set(part, state={"status": "error", "error": result.text, **state})

    def _add(self, id: str, created: float, info: Json) -> Json:
        common = {"id": id, "sessionID": self._session_id, "agent": self.agent}
        self.all.append({"info": {}, "parts": []})
        self._update(self.all[-1], **common, **info, time={"created": millis(created)})
        return self.all[-1]

    def _update(self, message: Json, **fields: Any) -> None:
        message["info"] |= fields
        self.publish("message.updated", {"info": message["info"]})

    def _part(self, message: Json, suffix: str, kind: str) -> Json:
        id = message["info"]["id"]
        part = {"id": f"prt{id[3:]}{suffix}", "sessionID": self._session_id, "messageID": id}
        message["parts"].append(part := {**part, "type": kind})
        message["parts"].sort(key=lambda each: each["id"])
        return part

    def _set(self, part: Json, **fields: Any) -> None:
        part |= fields
        self.publish("message.part.updated", {"part": part, "time": millis()})


def _tokens(usage: core.Usage) -> Json:
    cache = {"read": usage.cache_read, "write": usage.cache_write}
    output = usage.output - usage.reasoning
    return {"input": usage.fresh, "output": output, "reasoning": usage.reasoning, "cache": cache}
