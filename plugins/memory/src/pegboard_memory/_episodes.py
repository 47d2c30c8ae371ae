"""A short record of each finished piece of work. It costs no request."""

import datetime
from itertools import takewhile

from pegboard import Message, Result, Session, TurnEnded, TurnStarted
from pegboard_memory._memory import memory_of

MAX_FILES = 8


def record_episode(session: Session, ended: TurnEnded) -> None:
    latest = (entry.data for entry in reversed(session.log.entries))
    turn = list(takewhile(lambda data: not isinstance(data, TurnStarted), latest))[::-1]
    messages = [data for data in turn if isinstance(data, Message)]
    tools = {call.name for message in messages for call in message.calls}
    # Talk alone is not work, and a record of forgetting would bring back what was forgotten.
    if all(name.startswith("memory_") for name in tools) or "memory_forget" in tools:
        return
    memory = memory_of(session)

    def brief(text: str, width: int) -> str:
        # Redacted first, as half a secret would no longer be recognised.
        line = " ".join(memory.redact(text[:20_000]).split())
        return line if len(line) <= width else f"{line[:width]}…"

    changes = (change for data in turn if isinstance(data, Result) for change in data.changes)
    files = list(dict.fromkeys(session.files.label(change.path) for change in changes))
    lines = [
        f"{datetime.date.today()}. Asked: {brief(messages[0].text, 250)}",
        *([f"Changed: {', '.join(files[:MAX_FILES])}"] if files else []),
        f"Outcome: {brief(ended.answer, 350)}",
    ]
    memory.add("\n".join(lines), "episodic", "project", session.id)
