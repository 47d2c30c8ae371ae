"""A session as an OTLP/JSON trace of turns, steps and calls. It holds none of what was said."""

import hashlib
import json
from collections.abc import Sequence

from pegboard import Charge, Entry, Json, Message, Result, SessionInfo, TurnEnded, TurnStarted

INTERNAL, CLIENT = 1, 3
ERROR = 2


def trace(info: SessionInfo, entries: Sequence[Entry]) -> str:
    spans = _Spans(info)
    for entry in entries:
        spans.add(entry)
    resource = {"attributes": _attributes({"service.name": "pegboard"})}
    scope = {"scope": {"name": "pegboard"}, "spans": spans.all}
    return json.dumps({"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}) + "\n"


class _Spans:
    """The log says when things ended. A span starts at the entry before that."""

    def __init__(self, info: SessionInfo) -> None:
        self.all: list[Json] = []
        self._id = info.id
        self._before = info.created
        self._turn: Json | None = None
        self._step: Json | None = None
        self._calls: dict[str, Json] = {}

    def add(self, entry: Entry) -> None:
        match entry.data:
            case TurnStarted():
                self._before, self._step = entry.time, None
                self._turn = self._open(entry, "invoke_agent", "pegboard", None, {})
            case Message(role="assistant") as message:
                facts = {"gen_ai.request.model": message.model}
                self._step = self._open(entry, "chat", message.model, self._turn, facts)
                self._before = entry.time
                for call in message.calls:
                    facts = {"gen_ai.tool.name": call.name, "gen_ai.tool.call.id": call.id}
                    span = self._open(entry, "execute_tool", call.name, self._step, facts)
                    self._calls[call.id] = span
                    span["status"] = {"code": ERROR, "message": "unanswered"}
            case Charge(purpose="turn", usage=usage, finished=True) if self._step:
                counts = {"input_tokens": usage.input, "output_tokens": usage.output}
                facts_of_use = {f"gen_ai.usage.{name}": count for name, count in counts.items()}
                self._step["attributes"] += _attributes(facts_of_use)
            case Charge():
                return  # A request made aside ends at any moment, and marks no boundary.
            case Result() as result if result.call_id in self._calls:
                span = self._calls.pop(result.call_id)
                span["status"] = _status(result.status)
                _extend(entry, span, self._step)
            case TurnEnded() as ended if self._turn:
                self._turn["status"] = _status(ended.status)
                _extend(entry, self._turn)
                self._turn = None
        _extend(entry, self._turn)
        self._before = entry.time

    def _open(
        self, entry: Entry, operation: str, subject: str, parent: Json | None, facts: Json
    ) -> Json:
        facts = {"gen_ai.operation.name": operation, "gen_ai.conversation.id": self._id, **facts}
        span = {
            "traceId": _digest(self._id)[:32],
            "spanId": _digest(f"{self._id} {len(self.all)}")[:16],
            **({"parentSpanId": parent["spanId"]} if parent else {}),
            "name": f"{operation} {subject}".strip(),
            "kind": CLIENT if operation == "chat" else INTERNAL,
            "startTimeUnixNano": _nanoseconds(min(self._before, entry.time)),
            "endTimeUnixNano": _nanoseconds(entry.time),
            "attributes": _attributes(facts),
        }
        self.all.append(span)
        return span


def _extend(entry: Entry, *spans: Json | None) -> None:
    for span in filter(None, spans):
        span["endTimeUnixNano"] = _nanoseconds(entry.time)


def _status(status: str) -> Json:
    return {} if status in ("ok", "done") else {"code": ERROR, "message": status}


def _attributes(values: Json) -> list[Json]:
    return [
        {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
        for key, value in values.items()
    ]


def _nanoseconds(seconds: float) -> str:
    return str(int(seconds * 1e9))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
