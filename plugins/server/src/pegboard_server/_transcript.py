"""A session's entries and live events as the items that the page shows.

It needs no open session. An item is plain JSON, and is replaced, never changed, so that a stream
can tell cheaply which ones are new.
"""

import itertools
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pegboard as core
from pegboard import Entry, Json
from pegboard_server._timing import OVERLAPPED, WAITED

ACCEPTED, WITHDRAWN = "inbox.accepted", "inbox.withdrawn"
STREAMING = "streaming"
REMARKS = ("command", "output", "failure", "notice")
LIVE_OUTPUT = 4000


@dataclass
class Turn:
    id: str
    began: float
    is_said: bool = False
    """Undo leaves the start of a turn on the path, with no message after it."""
    edited: set[str] = field(default_factory=set)
    steering: list[str] = field(default_factory=list)
    """The items of the messages that have steered it since the model last replied."""


class Transcript:
    def __init__(self, session_id: str, board: core.Board, entries: Iterable[Entry]) -> None:
        self.entries: list[Entry] = []
        self.unsent: list[str] = []
        """Messages that wait for the turn's next step."""
        self.mark = ""
        """The latest entry that moved the conversation. A page names it to show what it saw."""
        self._session_id, self._board = session_id, board
        self._known: set[str] = set()
        self._waited: set[str] = set()
        """The entries of the messages that were `unsent` for a time."""
        self._numbers = itertools.count()
        for entry in entries:
            self._keep(entry)
        self._read_path()

    def _read_path(self) -> None:
        self.items: dict[str, Json] = {}
        self.turn: Turn | None = None
        self.calls: dict[str, str] = {}
        """For each call without a result, the id of its item."""
        self.tokens = 0
        self.since = 0.0
        """When the last message or result came, which is when the next step or call began."""
        for entry in core.path_to(self.entries):
            self._entry(entry)

    def hear(self, event: core.Event) -> None:
        match event:
            case Entry() if event.id not in self._known:
                self._keep(event)
                if isinstance(event.data, core.Rewind):
                    self._read_path()
                else:
                    self._entry(event)
            case core.TextDelta(text):
                self._stream("text", text)
            case core.ThinkingDelta(text):
                self._stream("thought", text)
            case core.Retrying():
                self.items.pop(STREAMING, None)
            case core.CallStarted(core.Action(call=call)):
                if call.id not in self.calls:  # The user made it, as by @file. It is not logged.
                    self._queue(f"remark-{next(self._numbers)}", call)
                    self._change(call.id, began=time.time())
                began = self.items[self.calls[call.id]].get("began", self.since)
                self._change(call.id, **_described(call), status="running", began=began)
            case core.Result() if event.call_id in self.calls:
                self._result(event, time.time())
            case core.CallOutput(call_id, text) if call_id in self.calls:
                output = self.items[self.calls[call_id]]["output"] + text
                self._change(call_id, output=output[-LIVE_OUTPUT:])
            case core.Notice(text, level):
                self.remark("notice", text, level=level)

    def remark(self, kind: str, text: str, **more: Any) -> None:
        """Add something that the log does not hold, such as a command's answer."""
        self._add(f"remark-{next(self._numbers)}", kind, text=text, **more)

    def forget_deltas(self) -> None:
        self.items.pop(STREAMING, None)
        for call_id in self.calls:
            self._change(call_id, output="")

    def running_unseen(self) -> list[Json]:
        """The items, given that the session works and only its entries are known."""
        running = {"status": "running", "began": self.since}
        return list(
            (self.items | {id: self.items[id] | running for id in self.calls.values()}).values()
        )

    def stopped(self, reason: str, draft: str) -> list[Json]:
        """The items, given that nothing is running: a turn that has not ended never will."""
        items, later = dict(self.items), list[Json]()
        # Commands that were typed since then come after the turn's end.
        while items and (last := next(reversed(items.values())))["kind"] in REMARKS:
            later.insert(0, items.pop(last["id"]))
        if self.turn and self.turn.is_said:
            if draft and STREAMING not in items:
                items[STREAMING] = {**self._reply(STREAMING), "text": draft}
            items |= self._cut_off(self.turn, reason)
        return [*items.values(), *later]

    def asking(self) -> list[Json]:
        """The items, given that a question is open: the call that started last has asked it."""
        running = [id for id in self.calls.values() if self.items[id]["status"] == "running"]
        waiting = {id: self.items[id] | {"status": "waiting"} for id in running[-1:]}
        return list((self.items | waiting).values())

    def _keep(self, entry: Entry) -> None:
        self.entries.append(entry)
        self._known.add(entry.id)
        data = entry.data
        if isinstance(data, core.Message | core.Rewind):
            self.mark = entry.id
        if isinstance(data, dict) and data.get("session") == self._session_id:
            if entry.type == ACCEPTED:
                self.unsent.append(_stored_text(data))
            elif entry.type == WITHDRAWN and _stored_text(data) in self.unsent:
                self.unsent.remove(_stored_text(data))
        elif isinstance(data, core.Message) and data.role == "user" and data.text in self.unsent:
            self.unsent.remove(data.text)
            self._waited.add(entry.id)

    def _entry(self, entry: Entry) -> None:
        match entry.data:
            case core.TurnStarted():
                self._abandon_turn()
                self.turn = Turn(entry.id, entry.time)
            case core.Rewind() if self.calls:
                self._abandon_turn()
            case core.Rewind():
                self.turn = None
            case core.Message(origin="user") as message:
                self._user(entry, message)
            case core.Message(role="assistant") as message:
                self._assistant(entry, message)
            case core.Result() as result if result.call_id in self.calls:
                self._result(result, entry.time)
            case core.Charge(purpose="turn", usage=usage, finished=True) if usage.input:
                self.tokens = usage.input + usage.output
            case core.Compaction(messages):
                self.tokens = core.estimate_tokens(messages)
                summary = "\n\n".join(each.text for each in messages if each.origin == "summary")
                summary = summary.removeprefix("<note>").removesuffix("</note>")
                self._add(entry.id, "compaction", text=summary)
            case core.TurnEnded() as ended:
                self._end(entry, ended)
            case {"call": str(call_id), "since": float(since)} if call_id in self.calls:
                if entry.type == OVERLAPPED:
                    self._change(call_id, began=since)
                elif entry.type == WAITED:
                    waits = self.items[self.calls[call_id]]["waits"]
                    self._change(call_id, waits=[*waits, [since, entry.time]])
            case {"call": None, "since": float(since), **rest} if entry.type == WAITED:
                text = rest.get("question", "")
                self._add(entry.id, "asked", text=text, began=since, ended=entry.time)
                self.since = entry.time

    def _user(self, entry: Entry, message: core.Message) -> None:
        steers = bool(self.turn and self.turn.is_said)
        said = {
            "text": message.text,
            "title": message.title,
            "images": image_urls(message.blocks),
        }
        is_overtaken = not self.turn and entry.id in self._waited
        self._add(entry.id, "user", **said, steers=steers, unanswered=is_overtaken)
        self.since = entry.time
        if self.turn:
            self.turn.is_said = True
            if steers:
                self.turn.steering.append(entry.id)

    def _reply(self, id: str) -> Json:
        return {"id": id, "kind": "reply", "text": "", "thought": "", "began": self.since}

    def _stream(self, part: str, text: str) -> None:
        reply = self.items.get(STREAMING) or self._reply(STREAMING)
        self.items[STREAMING] = {**reply, part: reply[part] + text}

    def _assistant(self, entry: Entry, message: core.Message) -> None:
        self.items.pop(STREAMING, None)
        thought = "".join(each.text for each in message.blocks if isinstance(each, core.Thinking))
        said = {"text": message.text, "thought": thought, "ended": entry.time}
        self.items[entry.id] = self._reply(entry.id) | said
        if self.turn:
            self.turn.steering.clear()
        self.since = entry.time
        for index, call in enumerate(message.calls):
            self._queue(f"{entry.id}-{index}", call)

    def _queue(self, id: str, call: core.Call) -> None:
        self.calls[call.id] = id
        self._add(id, "call", **_described(call), status="queued", output="", waits=[])

    def _result(self, result: core.Result, ended: float) -> None:
        self._change(
            result.call_id,
            status=result.status,
            began=self.items[self.calls[result.call_id]].get("began", self.since),
            ended=ended,
            output=result.text,
            images=image_urls(result.images),
            view=vars(core.view_of(result)),
            files=[file_diff(change, self._board) for change in result.changes],
        )
        del self.calls[result.call_id]
        self.since = ended
        if self.turn:
            self.turn.edited |= {change.path for change in result.changes}

    def _end(self, entry: Entry, ended: core.TurnEnded) -> None:
        turn, self.turn = self.turn or Turn("", entry.time), None
        self.items.pop(STREAMING, None)
        self.items |= self._cut_calls()  # Their results could not be saved.
        self.items |= self._unanswered(turn)
        self.calls = {}
        self._add(
            entry.id,
            "end",
            status=ended.status,
            reason=ended.reason,
            seconds=entry.time - turn.began,
            cost=ended.cost,
            changed=len(turn.edited if ended.files is None else ended.files),
        )

    def _abandon_turn(self) -> None:
        if self.turn and self.turn.is_said:
            self.items |= self._cut_off(self.turn, "This turn was cut off before its end.")
        self.items.pop(STREAMING, None)
        self.turn, self.calls = None, {}

    def _cut_off(self, turn: Turn, reason: str) -> dict[str, Json]:
        end = {"id": turn.id, "kind": "end", "status": "cut", "reason": reason}
        return self._cut_calls() | self._unanswered(turn) | {turn.id: end}

    def _unanswered(self, turn: Turn) -> dict[str, Json]:
        return {id: self.items[id] | {"unanswered": True} for id in turn.steering}

    def _cut_calls(self) -> dict[str, Json]:
        return {id: self.items[id] | {"status": "cut"} for id in self.calls.values()}

    def _add(self, id: str, kind: str, **fields: Any) -> None:
        self.items[id] = {"id": id, "kind": kind, **fields}

    def _change(self, call_id: str, **fields: Any) -> None:
        id = self.calls[call_id]
        self.items[id] = self.items[id] | fields


def taken_back(entries: Sequence[Entry]) -> Entry | None:
    """The first of the user's messages that a redo would bring back, if there is one to redo."""
    path = core.path_to(entries)
    shown = {entry.id for entry in path}
    for entry in reversed(path):
        if isinstance(entry.data, core.Message | core.TurnEnded):
            break
        if isinstance(entry.data, core.Rewind):
            before = core.path_to([each for each in entries if each.seq < entry.seq])
            if lost := [each for each in before if is_users(each) and each.id not in shown]:
                return lost[0]
    return None


def is_users(entry: Entry) -> bool:
    return isinstance(entry.data, core.Message) and entry.data.origin == "user"


def file_diff(change: core.Change, board: core.Board) -> Json:
    hunks = change.diff.partition("\n@@")[2]
    return {
        "path": change.path,
        "label": change.path.removeprefix(f"{board.cwd}{os.sep}"),
        "kind": change.kind,
        "diff": change.diff,
        "added": hunks.count("\n+"),
        "removed": hunks.count("\n-"),
    }


def _described(call: core.Call) -> Json:
    return {"tool": call.name, "title": call.summary, "input": call.arguments}


def image_urls(blocks: Iterable[core.Block]) -> list[str]:
    images = (block for block in blocks if isinstance(block, core.Image))
    return [f"data:{image.media_type};base64,{image.base64}" for image in images]


def _stored_text(record: Json) -> str:
    blocks = record.get("message", {}).get("blocks", ())
    return "".join(block.get("text", "") for block in blocks)
