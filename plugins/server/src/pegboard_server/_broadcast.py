"""A session's events, published in the shapes of OpenCode."""

import time
from collections.abc import Callable, Sequence

import pegboard as core
from pegboard import Json
from pegboard_server._bus import Bus
from pegboard_server._messages import Messages, millis


class Broadcast:
    def __init__(
        self,
        id: str,
        board: core.Board,
        path: Callable[[], Sequence[core.Entry]],
        bus: Bus,
        wake: Callable[[], None],
    ) -> None:
        self.status: Json = {"type": "idle"}
        self.subject = "pegboard"
        """The tool that a question is most likely about."""
        self._id, self._board, self._path, self._bus, self._wake = id, board, path, bus, wake
        self._retries = 0
        self.messages = self._project()

    def publish(self, type: str, properties: Json) -> None:
        folder = str(self._board.cwd)
        self._bus.publish(folder, type, {"sessionID": self._id, **properties})
        self._wake()

    def set_busy(self, is_busy: bool) -> None:
        if is_busy != (self.status["type"] != "idle"):
            self._report({"type": "busy" if is_busy else "idle"})
            if not is_busy:
                self.publish("session.idle", {})

    def hear(self, event: core.Event) -> None:
        match event:
            case core.Entry(data=core.TurnStarted()):
                self._retries = 0
            case core.Entry(data=core.Rewind()):
                self._rewound()
            case core.Entry(data=core.Compaction()):
                self.publish("session.compacted", {})
            case core.Entry(data=core.TurnEnded(status="failed" | "stopped", reason=reason)):
                self._failed(reason)
            case core.CallStarted(action):
                self.subject = action.call.name
            case core.Notice(text, level):
                self.publish("session.notice", {"text": text, "level": level})
            case core.Retrying(reason, seconds):
                self._retries += 1
                when = millis(time.time() + seconds)
                self._report(
                    {"type": "retry", "attempt": self._retries, "message": reason, "next": when}
                )
            case core.TextDelta() | core.Entry() if self.status["type"] == "retry":
                self._report({"type": "busy"})
        self.messages.hear(event)

    def _report(self, status: Json) -> None:
        self.status = status
        self.publish("session.status", {"status": status})

    def _failed(self, reason: str) -> None:
        self.publish(
            "session.error", {"error": {"name": "UnknownError", "data": {"message": reason}}}
        )

    def _project(self) -> Messages:
        messages = Messages(self._id, self._board, self._path())
        messages.publish = self.publish
        return messages

    def _rewound(self) -> None:
        before = {message["info"]["id"] for message in self.messages.all}
        self.messages = self._project()
        for id in sorted(before - {message["info"]["id"] for message in self.messages.all}):
            self.publish("message.removed", {"messageID": id})
        for message in self.messages.all:
            if message["info"]["id"] not in before:
                self.publish("message.updated", {"info": message["info"]})
                for part in message["parts"]:
                    self.publish("message.part.updated", {"part": part, "time": millis()})
