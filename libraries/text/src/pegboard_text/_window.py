"""What the tokens of a request are spent on."""

import re
from collections import Counter
from collections.abc import Iterable

from pegboard import Call, Compaction, Entry, Message, Note, Prefix, Result, estimate_tokens

_MCP_TOOL = re.compile(r"mcp__(.+?)__")


class WindowParts:
    """Follows a log's path, and estimates the tokens of each part of the next request."""

    def __init__(self, path: Iterable[Entry] = ()) -> None:
        self._prefix, self._messages = Counter[str](), Counter[str]()
        self._pins: dict[str, Note] = {}
        self._calls: dict[str, str] = {}
        for entry in path:
            self.add(entry)

    @property
    def tokens(self) -> Counter[str]:
        """By a name for people, such as `output of read`, `MCP server docs` or `skill pdf`."""
        return self._prefix + self._messages

    def add(self, entry: Entry) -> None:
        match entry.data:
            case Prefix() as prefix:
                self._prefix = _prefix_parts(prefix)
            case Message() as message:
                self._add_message(message)
            case Result() as result:
                self._add_message(Message("tool", (result,)))
            case Note() as note:
                if note.pin:
                    self._pins[note.pin] = note
                self._add_note(note)
            case Compaction(messages=messages):
                self._messages.clear()
                pinned = [note.message for note in self._pins.values()]  # Counted by name, below.
                for message in messages:
                    if message not in pinned:
                        self._add_message(message)
                for note in self._pins.values():
                    self._add_note(note)

    def _add_note(self, note: Note) -> None:
        if note.text:
            name = _skill(note.pin) or "notes, summaries and pinned text"
            self._messages[name] += estimate_tokens([note.message])

    def _add_message(self, message: Message) -> None:
        self._calls |= {call.id: _source(call) for call in message.calls}
        for result in message.results:
            name = self._calls.get(result.call_id, "output of calls")
            self._messages[name] += estimate_tokens([Message("tool", (result,))])
        if message.role == "assistant":
            self._messages["the model's replies and calls"] += estimate_tokens([message])
        elif message.origin in ("note", "summary"):
            self._messages["notes, summaries and pinned text"] += estimate_tokens([message])
        elif message.role == "user":
            self._messages["your messages"] += estimate_tokens([message])


def _prefix_parts(prefix: Prefix) -> Counter[str]:
    parts = Counter[str]()
    own = sum(not _server(tool.name) for tool in prefix.tools)
    for tool in prefix.tools:
        parts[_server(tool.name) or f"{own} tool definitions"] += _tokens(str(tool))
    for layer in prefix.layers:
        parts[_skill(layer.name) or f"prompt: {layer.name}"] += _tokens(layer.text)
    return parts


def _source(call: Call) -> str:
    """Servers and sub-agents go by the tools' documented names, whichever plugin has them."""
    if call.name == "task" and (agent := call.arguments.get("agent")):
        return f"sub-agent {agent}"
    meant = call.arguments.get("name") if call.name == "mcp_call" else call.name
    return _server(str(meant)) or f"output of {call.name}"


def _server(tool: str) -> str:
    found = _MCP_TOOL.match(tool)
    return f"MCP server {found[1]}" if found else ""


def _skill(name: str) -> str:
    return name if name.startswith("skill ") else ""


def _tokens(text: str) -> int:
    return estimate_tokens([Message.user(text)])
