"""`--json`: the event stream of `codex exec`, so that programs written for that can read ours."""

import itertools
import json

from pegboard import (
    Call,
    CallStarted,
    Charge,
    Effects,
    Entry,
    Event,
    Json,
    Message,
    Notice,
    PegboardError,
    Progress,
    Result,
    Retrying,
    Session,
    Text,
    Thinking,
    TurnEnded,
    TurnStarted,
    Usage,
)
from pegboard_exec._text import TextOutput

CALL_STATUS = {"ok": "completed", "error": "failed", "interrupted": "failed", "denied": "declined"}


class JsonOutput:
    def __init__(self) -> None:
        self._ids = (f"item_{number}" for number in itertools.count())
        self._calls: dict[str, tuple[str, Call, Effects | None]] = {}
        self._usage = Usage()
        self._last_text = ""
        self._todo_list: Json | None = None
        self._aside = TextOutput()

    def opened(self, session: Session) -> None:
        _print("thread.started", thread_id=session.id)

    def could_not_start(self, error: PegboardError) -> None:
        _print("error", message=str(error))

    def show(self, event: Event) -> None:
        match event:
            case Entry(data=TurnStarted()):
                _print("turn.started")
            case Entry(data=Message(role="assistant") as message):
                self._said(message)
            case CallStarted(action=action):
                known = self._calls.get(action.call.id)  # A plugin's own call is in no message.
                item_id = known[0] if known else next(self._ids)
                self._calls[action.call.id] = (item_id, action.call, action.effects)
                _print("item.started", item=_call_item(*self._calls[action.call.id], None))
            case Entry(data=Result() as result) | (Result() as result) if (
                result.call_id in self._calls
            ):
                _print("item.completed", item=_call_item(*self._calls.pop(result.call_id), result))
                if "todos" in result.details:
                    self._show_todos(result.details["todos"])
            case Entry(data=Charge(usage=usage)):
                self._usage += usage
            case Notice() | Retrying() | Progress():
                self._aside.show(event)

    def finished(self, ended: TurnEnded) -> None:
        if self._todo_list:
            _print("item.completed", item=self._todo_list)
        if ended.status != "done":
            _print("turn.failed", error={"message": ended.reason})
            return
        if ended.answer.strip() != self._last_text.strip():
            # Readers take the last message for the answer, so it must be the whole of that.
            self._said(Message("assistant", (Text(ended.answer),)))
        usage = {
            "input_tokens": self._usage.input,
            "cached_input_tokens": self._usage.cache_read,
            "cache_write_input_tokens": self._usage.cache_write,
            "output_tokens": self._usage.output,
            "reasoning_output_tokens": self._usage.reasoning,
        }
        _print("turn.completed", usage=usage)

    def _show_todos(self, todos: list[Json]) -> None:
        """The list is one item, which lasts for the rest of the turn."""
        kind = "item.updated" if self._todo_list else "item.started"
        self._todo_list = self._todo_list or {"id": next(self._ids), "type": "todo_list"}
        self._todo_list["items"] = [
            {"text": todo["text"], "completed": todo["status"] == "completed"} for todo in todos
        ]
        _print(kind, item=self._todo_list)

    def _said(self, message: Message) -> None:
        self._last_text = message.text
        thoughts = "".join(block.text for block in message.blocks if isinstance(block, Thinking))
        for kind, text in (("reasoning", thoughts), ("agent_message", message.text)):
            if text:
                _print("item.completed", item={"id": next(self._ids), "type": kind, "text": text})
        for call in message.calls:
            self._calls[call.id] = (next(self._ids), call, None)


def _call_item(item_id: str, call: Call, effects: Effects | None, result: Result | None) -> Json:
    status = CALL_STATUS[result.status] if result else "in_progress"
    effects = effects or Effects()
    if effects.command is not None:
        fields = {
            "type": "command_execution",
            "command": effects.command,
            "aggregated_output": result.text if result else "",
            "exit_code": result.details.get("exit_code") if result else None,
        }
    elif effects.writes:
        planned = {str(path): "update" if path.exists() else "add" for path in effects.writes}
        made = {change.path: change.kind for change in result.changes} if result else {}
        changes = [{"path": path, "kind": kind} for path, kind in (made or planned).items()]
        fields = {"type": "file_change", "changes": changes}
    else:
        fields = _tool_fields(call, result)
    if status == "declined" and effects.command is None:
        status = "failed"
    return {"id": item_id, **fields, "status": status}


def _tool_fields(call: Call, result: Result | None) -> Json:
    server, tool = "pegboard", call.name
    if call.name.startswith("mcp__") and call.name.count("__") > 1:
        _, server, tool = call.name.split("__", 2)
    fields: Json = {"type": "mcp_tool_call", "server": server, "tool": tool}
    fields["arguments"] = call.arguments
    if result and result.status == "ok":
        content = [{"type": "text", "text": result.text}]
        fields["result"] = {"content": content, "structured_content": result.details or None}
    elif result:
        fields["error"] = {"message": result.text}
    return fields


def _print(kind: str, **fields: object) -> None:
    print(json.dumps({"type": kind, **fields}), flush=True)
