"""A session's events as the protocol's updates."""

import re
from collections.abc import Iterator
from typing import Any

from acp import schema

import pegboard as core


class Updates:
    def __init__(self) -> None:
        self.running: list[core.Call] = []
        self._streamed = False
        self._announced: set[str] = set()

    def of(self, event: core.Event, replaying: bool = False) -> Iterator[Any]:
        match event:
            case core.TextDelta(text):
                self._streamed = True
                yield say(text)
            case core.ThinkingDelta(text):
                yield schema.AgentThoughtChunk(content=_text(text))
            case core.Notice(text):
                yield say(f"\n\n> {text}\n\n")
            case core.Retrying(reason, seconds):
                self._streamed = False
                yield say(f"\n\n> {reason} Starting again in {seconds:.0f} s.\n\n")
            case core.Entry(data=core.Message(origin="user") as message) if replaying:
                yield schema.UserMessageChunk(content=_text(message.text))
            case core.Entry(data=core.Message(role="assistant") as message):
                if message.text and not self._streamed:
                    yield say(message.text)
                self._streamed = False
                yield from map(self._announce, message.calls)
            case core.CallStarted(action):
                if action.call.id not in self._announced:
                    yield self._announce(action.call)
                self.running.append(action.call)
                yield _started(action)
            case core.Entry(data=core.Result() as result) | (core.Result() as result):
                self.running = [call for call in self.running if call.id != result.call_id]
                if result.call_id in self._announced:
                    self._announced.remove(result.call_id)
                    yield _ended(result)
                if result.status == "ok" and "todos" in result.details:
                    yield _plan(result.details["todos"])

    def _announce(self, call: core.Call) -> schema.ToolCallStart:
        self._announced.add(call.id)
        return schema.ToolCallStart(
            tool_call_id=call.id, title=call.summary, status="pending", raw_input=call.arguments
        )


def say(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(content=_text(text))


def fenced(text: str, language: str = "") -> str:
    """Editors render Markdown, and output must stay as it is."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def shown(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=_text(text))


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=text)


def _started(action: core.Action) -> schema.ToolCallProgress:
    effects = action.effects
    kinds: dict[Any, object] = {
        "execute": effects.command,
        "edit": effects.writes,
        "fetch": effects.network,
        "read": effects.reads,
        "other": True,
    }
    return schema.ToolCallProgress(
        tool_call_id=action.call.id,
        title=action.call.summary,  # A plugin may have rewritten the call.
        status="in_progress",
        kind=next(kind for kind, applies in kinds.items() if applies),
        locations=[
            schema.ToolCallLocation(path=str(each))
            for each in dict.fromkeys((*effects.writes, *effects.reads))
        ],
    )


def _ended(result: core.Result) -> schema.ToolCallProgress:
    view = result.view
    return schema.ToolCallProgress(
        tool_call_id=result.call_id,
        status="completed" if result.status == "ok" else "failed",
        content=[
            *(each for change in result.changes for each in _hunks(change)),
            shown(_as_markdown(view if view and view.body else core.View(result.text))),
            *([shown(fenced(view.notes, ""))] if view and view.body and view.notes else []),
        ],
    )


def _as_markdown(view: core.View) -> str:
    if view.syntax == "markdown":
        return view.body
    return fenced(view.body, "" if view.syntax == "text" else view.syntax)


def _hunks(change: core.Change) -> Iterator[schema.FileEditToolCallContent]:
    """The protocol wants text before and after, and each hunk holds both."""
    for hunk in re.split(r"(?m)^@@.*\n", change.diff)[1:]:
        lines = hunk.split("\n")
        old, new = ("".join(f"{x[1:]}\n" for x in lines if x[:1] in (" ", s)) for s in "-+")
        old_text = None if change.kind == "add" else old
        yield schema.FileEditToolCallContent(path=change.path, old_text=old_text, new_text=new)


def _plan(todos: list[core.Json]) -> schema.AgentPlanUpdate:
    statuses: dict[str, Any] = {"pending": "pending", "in_progress": "in_progress"}
    entries = [
        schema.PlanEntry(
            content=todo["text"],
            priority="medium",
            status=statuses.get(todo["status"], "completed"),
        )
        for todo in todos
    ]
    return schema.AgentPlanUpdate(entries=entries)
