"""One file's numbered versions."""

import time
from functools import partial
from pathlib import Path

from pegboard import CallContext, Session, ToolError
from pegboard_undo import _states as states
from pegboard_undo._paths import in_version_control
from pegboard_undo._recorder import track
from pegboard_undo._recording.tracker import Tracker
from pegboard_undo._reversing.net import Difference
from pegboard_undo._reversing.plan import Plan
from pegboard_undo._states import set_mode, summary
from pegboard_undo._store.history import Version

LISTED = 50


def _versions(path: Path, tracker: Tracker) -> list[Version]:
    """Its versions, of which the last is the file as it is now."""
    if in_version_control(str(path)):
        raise ToolError("Undo never touches version control.")
    if states.kind(now := tracker.store.keep(str(path), optional=True)) == "folder":
        raise ToolError(f"{tracker.workspace.label(str(path))} is a folder, not a file.")
    with tracker.store.writing() as history:
        # After a kill during a compared command, only the index knows what the file was before.
        known = {version.state for version in history.versions(str(path))}
        for state in history.indexed_states(str(path)):
            if states.digest(state) and state not in known:
                history.add_version(str(path), state, "outside")
        history.add_version(str(path), now, "outside")
    if not (versions := history.versions(str(path))):
        raise ToolError(
            f"{tracker.workspace.label(str(path))} does not exist, and has no versions."
        )
    return versions


def listing(path: Path, tracker: Tracker) -> str:
    versions, lines = _versions(path, tracker), []
    for version in versions[-LISTED:]:
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(version.time))
        data = tracker.store.read(version.state)
        what = summary(version.state) if version.state else "deleted"
        size = "" if data is None else f", {len(data):,} bytes"
        lines.append(f"{version.number:>4}  {when}  {version.author:8}  {what}{size}")
    earlier = [f"({len(versions) - LISTED} earlier versions)"] if len(versions) > LISTED else []
    return "\n".join([*earlier, *lines]) + " (now)"


def plan_version(path: Path, number: int, tracker: Tracker) -> Plan:
    versions, label = _versions(path, tracker), tracker.workspace.label(str(path))
    now, wanted = versions[-1].state, {each.number: each.state for each in versions}.get(number)
    if wanted is None:
        raise ToolError(f"{label} has versions {versions[0].number} to {versions[-1].number}.")
    if now and not states.digest(now):
        raise ToolError(f"{label} is left alone: no copy can be kept of it as it is now.")
    if wanted and tracker.store.read(wanted) is None:
        raise ToolError(f"There is no copy of version {number} of {label}.")
    return Plan(actions=[Difference(str(path), str(path), now, wanted)] if now != wanted else [])


async def contents(
    session: Session, path: Path, number: int
) -> tuple[bytes | None, bytes | None, str] | None:
    """The bytes now, those of a version and its state. None if they are the same version."""

    def read(tracker: Tracker) -> tuple[bytes | None, bytes | None, str] | None:
        for action in plan_version(path, number, tracker).actions:
            now, wanted = action.old, action.new
            if states.kind(wanted) == "link":
                raise ToolError(f"Version {number} is a link. Only the user can restore that.")
            return tracker.store.read(now), tracker.store.read(wanted), wanted
        return None

    return await track(session, read)


async def restore(context: CallContext, path: Path, number: int | None) -> str:
    if number is None:
        return await track(context.session, partial(listing, path))
    if not (found := await contents(context.session, path, number)):
        return f"{context.files.label(path)} is at version {number} already."
    now, data, state = found
    # What is overwritten is itself a version, so the model need not have read it.
    context.files.mark_seen(path, now or b"")
    await context.files.apply({path: data})
    context.files.mark_seen(path, b"")  # Nor has it read what is there now.
    if state:
        set_mode(str(path), states.mode(state))
    return f"Restored version {number} of {context.files.label(path)}."
