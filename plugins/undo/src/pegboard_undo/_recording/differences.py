"""Turning what two scans found into steps. An inode that is now elsewhere has been moved."""

import os

from pegboard_undo import _paths as paths
from pegboard_undo._recording.index import CLOSED, Changes, Entry
from pegboard_undo._states import NOTHING, kind
from pegboard_undo._store.history import Step


def steps_for(changes: Changes) -> list[Step]:
    """In an order in which they could have happened: all that leaves, then all that arrives."""
    old, new = changes.old, changes.new
    origins = _origins(changes)
    successors = {origin: path for path, origin in origins.items()}
    # Nothing is known of the inside of a folder that either scan found closed.
    unknown = {
        path: origin
        for path, origin in origins.items()
        if CLOSED in (old[origin].stamp, new[path].stamp)
    }
    unknown_before, unknown_after = set(unknown.values()), set(unknown)
    moved = {path for path, origin in origins.items() if origin != _place(path, origins, new)}

    steps = []
    for path in sorted(old, reverse=True):
        if successors.get(path) in moved:  # By way of a name of its own, as places may be swapped.
            steps.append(Step(path, moved_to=_in_transit(old[path])))
        elif path not in successors and _is_known(path, old[path], unknown_before):
            steps.append(Step(path, old[path].state, NOTHING))
    for path in sorted(new):
        before = old[origins[path]].state if path in origins else NOTHING
        if path in moved:
            steps.append(Step(_in_transit(old[origins[path]]), moved_to=path))
        if before != new[path].state and _is_known(path, new[path], unknown_after):
            steps.append(Step(path, before, new[path].state))
    return [step._replace(certain=False) for step in steps]


def _in_transit(entry: Entry) -> str:
    return f"{os.sep}\0{entry.inode}"


def _is_known(path: str, entry: Entry, unknown: set[str]) -> bool:
    return entry.stamp != CLOSED and (not unknown or unknown.isdisjoint(paths.above(path)))


def _origins(changes: Changes) -> dict[str, str]:
    """Where each new entry was before, if it was anywhere."""
    old, new = changes.old, changes.new
    origins = {p: p for p in new.keys() & old.keys() if _identity(new[p]) == _identity(old[p])}
    left = {_identity(entry): path for path, entry in old.items() if path not in origins}
    with_old_content = _with_old_content(changes)
    for path in sorted(new.keys() - origins.keys()):
        # Inodes are used again, so a folder must also show that it is not a new one.
        may_be_old = kind(new[path].state) != "folder" or path in with_old_content
        if may_be_old and (origin := left.pop(_identity(new[path]), None)):
            origins[path] = origin
    unclaimed = old.keys() - origins.values()
    for path in sorted(new.keys() - origins.keys()):
        if (place := _place(path, origins, new)) in unclaimed:
            origins[path] = place
            unclaimed.remove(place)
    return origins


def _place(path: str, origins: dict[str, str], new: dict[str, Entry]) -> str:
    """Where a path would have been before, if only the folders above it were moved."""
    for folder in paths.above(path):
        if folder in origins:
            return origins[folder] + path[len(folder) :]
        if folder in new:
            return ""
    return path


def _identity(entry: Entry) -> object:
    return entry.inode if kind(entry.state) == "folder" else entry.stamp


def _with_old_content(changes: Changes) -> set[str]:
    known = {_identity(entry) for entry in changes.old.values() if entry.stamp}
    folders = set()
    for path, entry in changes.new.items():
        if entry.stamp and (_identity(entry) in known or 0 < entry.ctime < changes.since):
            folders.update([path, *paths.above(path)])
    return folders
