"""An index of a workspace's files, and what has changed since it was last brought up to date."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from pegboard_undo import _paths as paths
from pegboard_undo import _states as states
from pegboard_undo._settings import Settings
from pegboard_undo._store.store import Store
from pegboard_undo._workspace import Workspace, is_marked_as_a_cache

if TYPE_CHECKING:
    from pegboard_undo._recording.inotify import Watcher

WATCH_ABOVE = 60
"""With fewer files, reading every folder is as quick as asking the kernel."""
FOR_UNTOUCHED, FOR_CHANGED = 1 / 4, 1 / 3
"""The shares of the cap. Files that lie untouched leave room for those that are being worked on."""
CLOSED = "closed"
"""In place of a folder's stamp: what is inside is not indexed."""


class Entry(NamedTuple):
    inode: int
    ctime: int
    """Any change to a file changes it, and no program can set it. 0 if it cannot be relied on."""
    stamp: str
    state: str

    @property
    def size(self) -> int:
        return int(self.stamp.split(":")[1]) if self.stamp.startswith("@") else 0


@dataclass
class Changes:
    """The entries that are not as they were, before and after."""

    since: int
    """The time of the scan before, in nanoseconds."""
    old: dict[str, Entry] = field(default_factory=dict)
    new: dict[str, Entry] = field(default_factory=dict)


class TooLarge(Exception):
    pass


class Abandoned(Exception):
    pass


class Index:
    def __init__(
        self, root: str, store: Store, settings: Settings, is_abandoned: Callable[[], bool]
    ) -> None:
        self.root = root
        self._store, self._settings, self._is_abandoned = store, settings, is_abandoned
        self._listings = {
            folder: {name: Entry(*entry) for name, entry in listing.items()}
            for folder, listing in store.history.listings(root).items()
        }
        self._unsaved: set[str] = set()
        """The folders whose listings have changed since they were saved."""
        self.uncopied: set[str] = set()
        self._count = self._bytes = self._scanned = 0
        self._watcher: Watcher | None = None
        store.hold(self.digests())
        store.flush()
        with store.history.transaction():
            for folder, listing in self._listings.items():
                for name, entry in listing.items():
                    if states.digest(entry.state) and not store.has(entry.state):
                        listing[name] = entry._replace(ctime=0, state=_unread(entry))
                    self._count_in(os.path.join(folder, name), listing[name], 1)

    def digests(self) -> set[str]:
        entries = (entry for listing in self._listings.values() for entry in listing.values())
        return {digest for entry in entries if (digest := states.digest(entry.state))}

    def has(self, path: str) -> bool:
        """Whether a scan would find it, if it were there."""
        return next(filter(os.path.isdir, paths.above(path)), None) in self._listings

    def scan(self, workspace: Workspace, thorough: bool, wants: Callable[[str], bool]) -> Changes:
        """Bring the index up to date, and copy the files that it `wants` while there is room."""
        if self._watcher is None and self._count > WATCH_ABOVE:
            from pegboard_undo._recording.inotify import Watcher

            self._watcher, thorough = Watcher(), True
        dirty = self._watcher.changed() if self._watcher else None
        changes, self._scanned = Changes(self._scanned), time.time_ns()
        self._walk(workspace, None if thorough else dirty, changes)
        if dirty and not thorough and any(map(_has_other_names, changes.new)):
            self._walk(workspace, None, changes)  # Those raise no event.
        self._copy(changes, wants, workspace)
        with self._store.writing() as history:
            history.save_listings(
                self.root, {each: self._listings.get(each) for each in self._unsaved}
            )
        self._unsaved.clear()
        return changes

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()

    def _walk(self, workspace: Workspace, dirty: set[str] | None, changes: Changes) -> None:
        seen: set[str] = set()

        def visit(folder: str, found: dict[str, os.stat_result], is_new: bool) -> None:
            seen.add(folder)
            if is_new:
                self._forget(folder, changes)
                self._unsaved.add(folder)
            listing = self._listings.setdefault(folder, {})
            for name in listing.keys() - found.keys():
                self._set(folder, name, None, changes)
            for name, status in found.items():
                known = listing.get(name)
                if stat.S_ISDIR(status.st_mode):
                    enter(folder, name, status, known)
                elif not known or (known.ctime, known.inode) != (status.st_ctime_ns, status.st_ino):
                    self._set(folder, name, _entry(os.path.join(folder, name), status), changes)
            if self._count > self._settings.max_files:
                raise TooLarge

        def enter(parent: str, name: str, status: os.stat_result, known: Entry | None) -> None:
            path, state = os.path.join(parent, name), states.unread(status)
            is_same = bool(known and known.inode == status.st_ino and path in self._listings)
            if is_same and known and known.state == state and dirty and path not in dirty:
                return
            is_shut = name in self._settings.skip or workspace.is_own(path)
            found = None if is_shut or (not is_same and workspace.hides(path)) else self._list(path)
            if found and is_marked_as_a_cache(found):
                found = None
            entry = Entry(status.st_ino, status.st_ctime_ns, CLOSED if found is None else "", state)
            if not known or known._replace(ctime=entry.ctime) != entry:
                self._set(parent, name, entry, changes)
            if found is not None:
                waiting.append((path, found, not is_same))

        waiting: list[tuple[str, dict[str, os.stat_result], bool]] = []
        for top in [self.root] if dirty is None else sorted(dirty):
            is_indexed = top in self._listings
            if top not in seen and (is_indexed or top == self.root):
                if (found := self._list(top)) is not None:
                    waiting.append((top, found, not is_indexed))
                while waiting:
                    visit(*waiting.pop())

    def _list(self, folder: str) -> dict[str, os.stat_result] | None:
        if self._is_abandoned():
            raise Abandoned
        found = {}
        try:
            with states.pinned(folder) as (outer, name):
                where = name if outer is None else os.open(name or ".", states.READ, dir_fd=outer)
            try:
                with os.scandir(where) as entries:
                    if self._watcher:
                        self._watcher.add(folder)
                    for count, entry in enumerate(entries):
                        if count > self._settings.max_files:
                            raise TooLarge
                        try:
                            found[entry.name] = entry.stat(follow_symlinks=False)
                        except FileNotFoundError:
                            continue
            finally:
                if isinstance(where, int):
                    os.close(where)
        except OSError:
            return None
        return found

    def _set(self, folder: str, name: str, entry: Entry | None, changes: Changes) -> None:
        path, listing = os.path.join(folder, name), self._listings[folder]
        self._unsaved.add(folder)
        if old := listing.pop(name, None):
            self._count_in(path, old, -1)
            if not changes.new.pop(path, None):
                changes.old[path] = old
        if not entry or entry.stamp or not old or old.inode != entry.inode:
            self._forget(path, changes)
        if entry:
            listing[name] = changes.new[path] = entry
            self._count_in(path, entry, 1)

    def _forget(self, folder: str, changes: Changes) -> None:
        """Drop the listings of a folder that is gone, replaced or closed."""
        for name in list(self._listings.get(folder, ())):
            self._set(folder, name, None, changes)
        if self._listings.pop(folder, None) is not None:
            self._unsaved.add(folder)

    def _count_in(self, path: str, entry: Entry, sign: int) -> None:
        self._count += sign
        if states.digest(entry.state):
            self._bytes += sign * entry.size
        elif states.is_unread(entry.state):
            (self.uncopied.add if sign > 0 else self.uncopied.discard)(path)

    def _copy(self, changes: Changes, wants: Callable[[str], bool], workspace: Workspace) -> None:
        """Source first, and smallest first."""

        def entry_of(path: str) -> Entry:
            folder, name = os.path.split(path)
            return self._listings[folder][name]

        def fits(path: str) -> bool:
            share = FOR_CHANGED if changes.since and path in changes.new else FOR_UNTOUCHED
            size = entry_of(path).size
            return size <= min(self._store.largest, self._store.cap * share - self._bytes)

        def urgency(path: str) -> tuple[bool, int]:
            is_source = not (paths.in_version_control(path) or workspace.is_build_output(path))
            return not is_source, entry_of(path).size

        for is_other, _, path in sorted(
            (*urgency(p), p) for p in self.uncopied if fits(p) and wants(p)
        ):
            if self._is_abandoned():
                raise Abandoned
            if not fits(path):
                continue
            state, entry = self._store.keep(path, optional=True, bulky=is_other), entry_of(path)
            if states.kind(state) == states.kind(entry.state) and states.digest(state):
                folder, name = os.path.split(path)
                self._count_in(path, entry, -1)
                self._listings[folder][name] = entry = entry._replace(state=state)
                self._count_in(path, entry, 1)
                self._unsaved.add(folder)
                if path in changes.new:
                    changes.new[path] = entry


def _entry(path: str, status: os.stat_result) -> Entry:
    # Within one tick of the disk's clock, another change would leave the ctime as it is.
    tick = 20_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
    is_fresh = abs(time.time_ns() - status.st_ctime_ns) < tick
    stamp = states.stamp(status)
    state = f"link 0 {stamp}" if stat.S_ISLNK(status.st_mode) else states.unread(status)
    return Entry(status.st_ino, 0 if is_fresh else status.st_ctime_ns, stamp, state)


def _unread(entry: Entry) -> str:
    return f"{entry.state.rpartition(' ')[0]} {entry.stamp}"


def _has_other_names(path: str) -> bool:
    status = states.status_of(path)
    return bool(status and stat.S_ISREG(status.st_mode) and status.st_nlink > 1)
