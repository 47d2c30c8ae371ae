"""Messages that were accepted while the agent was busy. They outlive the process.

Such a message cannot join the conversation yet, as results must follow their calls directly. So the
log gets a record of it that the model does not see. A later, equal message settles that record, and
so does a withdrawal.
"""

import dataclasses
import json
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from pegboard._agent.events import Events
from pegboard._agent.log import Log
from pegboard._types.entries import Entry
from pegboard._types.errors import StoreError
from pegboard._types.messages import Json, Message

ACCEPTED, WITHDRAWN = "inbox.accepted", "inbox.withdrawn"
FORMAT = 1


class Unsent:
    """The log's records of the messages that wait."""

    def __init__(self, log: Log, session_id: str, warn: Callable[[str], None]) -> None:
        self._log, self._session_id, self._warn = log, session_id, warn

    def accept(self, message: Message) -> None:
        self._record(ACCEPTED, message)

    def withdraw(self, message: Message) -> None:
        self._record(WITHDRAWN, message)

    def messages(self) -> list[Message]:
        """Those whose records are not settled. Raises `ValueError` if one is damaged."""
        waiting: list[Entry] = []
        for entry in self._log.entries:  # of all branches, so that a rewind brings nothing back
            is_ours = isinstance(entry.data, dict) and entry.data.get("session") == self._session_id
            if entry.type == ACCEPTED and is_ours:
                waiting.append(entry)
            elif waiting and (entry.type == "message" or (entry.type == WITHDRAWN and is_ours)):
                message = _stored(entry)
                if settled := next((each for each in waiting if _stored(each) == message), None):
                    waiting.remove(settled)
        as_messages = ({**vars(each), "type": "message", "data": _stored(each)} for each in waiting)
        return [cast(Message, Entry.from_json(each).data) for each in as_messages]

    def _record(self, type: str, message: Message) -> None:
        # With the id, so that a fork does not inherit what waited at the point where it was cut.
        record = {"format": FORMAT, "session": self._session_id}
        try:
            self._log.append_json(type, {**record, "message": dataclasses.asdict(message)})
        except StoreError as error:
            self._warn(f"What waits to be sent could not be saved. {error}")


def _stored(entry: Entry) -> Any:
    """An entry's message as plain JSON, which is the same before and after it is stored."""
    message = entry.data if entry.type == "message" else cast(Json, entry.data).get("message")
    return json.loads(json.dumps(message, default=vars))


def _saving(change: Callable[..., Any]) -> Any:
    @wraps(change)
    def method(inbox: "Inbox", *arguments: Any) -> Any:
        result = change(inbox, *arguments)
        inbox.changed()
        return result

    return method


class Inbox(list[Message]):
    """An ordinary list to plugins and front ends. What enters or leaves it is recorded."""

    def __init__(self, unsent: Unsent, events: Events) -> None:
        self.unsent = unsent
        self._events = events
        self._recorded: list[Message] = []

    append = _saving(list.append)
    extend = _saving(list.extend)
    insert = _saving(list.insert)
    pop = _saving(list.pop)
    remove = _saving(list.remove)
    clear = _saving(list.clear)
    __iadd__ = _saving(list.__iadd__)
    __setitem__ = _saving(list.__setitem__)
    __delitem__ = _saving(list.__delitem__)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return list, (list(self),)  # A copy records nothing.

    def holds(self, message: Message) -> bool:
        return any(each is message for each in self)

    def take(self, message: Message) -> None:
        """Take a message out, and leave its record for the caller to settle."""
        for messages in (self, self._recorded):
            if found := [index for index, each in enumerate(messages) if each is message]:
                list.pop(messages, found[0])

    def changed(self) -> None:
        self._events.soon(self._record_changes)

    def _record_changes(self) -> None:
        gone, self._recorded = self._recorded, list(self)
        for message in list(self._recorded):
            if message in gone:
                gone.remove(message)
            else:
                self.unsent.accept(message)
        for message in gone:
            self.unsent.withdraw(message)
