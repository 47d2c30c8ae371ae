"""Comparing what a small model has done in a turn with what it tried, and with what it says."""

import os
from collections.abc import Sequence

from pegboard import Call, ChangeRecord, Entry, Message, Result, Session, ToolError
from pegboard_small._claims import FILE_NAME, claims

EDITING_TOOLS = ("edit", "write", "apply_patch")


def calls_in(entries: Sequence[Entry]) -> list[tuple[Call, Result]]:
    records = [entry.data for entry in entries]
    calls = {call.id: call for each in records if isinstance(each, Message) for call in each.calls}
    results = (each for each in records if isinstance(each, Result) and each.call_id in calls)
    return [(calls[result.call_id], result) for result in results]


async def changed_by_commands(session: Session, turn: Sequence[Entry]) -> set[str] | None:
    """The project's files that changed without a file tool. None if there is no record."""
    record = session.board.service(ChangeRecord)
    if not record or session.parent:
        return None
    found = await record.changed_files(session, turn)
    return {*found.added, *found.updated, *found.deleted} - _changed_by_tools(turn)


def has_failed_edit(session: Session, turn: Sequence[Entry], by_commands: set[str]) -> bool:
    """Whether an edit failed, and its file has not been changed since."""
    failed: set[str] = set()
    for call, result in calls_in(turn):
        if call.name in EDITING_TOOLS and result.status == "error":
            failed.add(_path(session, call.arguments.get("path")))
        elif written := {change.path for change in result.changes}:
            # A path that names no file was a slip, and any edit that works makes up for it.
            failed = {path for path in failed - written if os.path.isfile(path)}
    if by_commands:
        failed = {path for path in failed - by_commands if os.path.isfile(path)}
    return bool(failed)


def falsely_claimed(session: Session, turn: Sequence[Entry], by_commands: set[str]) -> str:
    """If the answer reports a change that was not made, a sentence that says so."""
    if not (claimed := claims(session.messages[-1].text)):
        return ""
    if not (changed := _changed_by_tools(turn) | by_commands):
        return "No project file has changed."
    changed_names = set(map(os.path.basename, changed))
    for name in FILE_NAME.findall(" ".join(claimed)):
        if os.path.basename(name) not in changed_names and os.path.isfile(_path(session, name)):
            return f"{name} has not changed."
    return ""


def _changed_by_tools(turn: Sequence[Entry]) -> set[str]:
    return {change.path for _, result in calls_in(turn) for change in result.changes}


def _path(session: Session, name: object) -> str:
    """Nothing for a name that is no path: the call that gave it has had its error."""
    try:
        return str(session.files.resolve(name)) if isinstance(name, str) else ""
    except (ToolError, OSError, ValueError):
        return ""
