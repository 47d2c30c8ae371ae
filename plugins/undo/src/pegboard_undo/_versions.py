"""One file's numbered versions."""

import time
from functools import partial
from pathlib import Path

from pegboard import CallContext, Session, ToolError
from pegboard_undo import _states as states
from pegboard_undo._keeper import track
from pegboard_undo._records import Step, Version
from pegboard_undo._restore import Plan, set_mode, summary
from pegboard_undo._tracker import Tracker
from pegboard_undo._tree import VERSION_CONTROL

LISTED = 50


def _versions(path: Path, tracker: Tracker) -> list[Version]:
    """Its versions, of which the last is the file as it is now."""
    if any(part in VERSION_CONTROL for part in path.parts):
        raise ToolError("Undo never touches version control.")
    tracker.scan()
    if states.kind(now := tracker.look(str(path))) == "folder":
        raise ToolError(f"{tracker.label(str(path))} is a folder, not a file.")
    tracker.records.add_version(str(path), now, "outside")
    if not (versions := tracker.records.versions(str(path))):
        raise ToolError(f"{tracker.label(str(path))} does not exist, and has no versions.")
    return versions


def listing(path: Path, tracker: Tracker) -> str:
    versions, lines = _versions(path, tracker), []
    for version in versions[-LISTED:]:
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(version.time))
        data = tracker.records.copy(version.state)
        what = summary(version.state) if version.state else "deleted"
        size = "" if data is None else f", {len(data):,} bytes"
        lines.append(f"{version.number:>4}  {when}  {version.author:8}  {what}{size}")
    earlier = [f"({len(versions) - LISTED} earlier versions)"] if len(versions) > LISTED else []
    return "\n".join([*earlier, *lines]) + " (now)"


def plan_version(path: Path, number: int, tracker: Tracker) -> Plan:
    versions, label = _versions(path, tracker), tracker.label(str(path))
    now, wanted = versions[-1].state, {each.number: each.state for each in versions}.get(number)
    if wanted is None:
        raise ToolError(f"{label} has versions {versions[0].number} to {versions[-1].number}.")
    if why := states.why_unsaved(now):
        raise ToolError(f"{label} is left alone: there is no copy of it as it is now, as {why}.")
    if wanted and tracker.records.copy(wanted) is None:
        raise ToolError(f"There is no copy of version {number} of {label}.")
    return Plan(steps=[Step(str(path), now, wanted)] if now != wanted else [])


async def contents(
    session: Session, path: Path, number: int
) -> tuple[bytes | None, bytes | None, str] | None:
    """The bytes now, those of a version and its state. None if they are the same version."""

    def read(tracker: Tracker) -> tuple[bytes | None, bytes | None, str] | None:
        for _, now, wanted in plan_version(path, number, tracker).steps:
            if states.kind(wanted) == "link":
                raise ToolError(f"Version {number} is a link. Only the user can restore that.")
            return tracker.records.copy(now), tracker.records.copy(wanted), wanted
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
    if state:
        set_mode(str(path), states.mode(state))
    return f"Restored version {number} of {context.files.label(path)}."
