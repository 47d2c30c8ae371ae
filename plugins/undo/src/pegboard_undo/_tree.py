"""Finding what has changed in the workspace, by comparing it with an index. No git is run."""

import os
import stat
import threading
from typing import TYPE_CHECKING

from pegboard_undo import _states as states
from pegboard_undo._fence import Fence
from pegboard_undo._records import Listing, Records, Step
from pegboard_undo._settings import Settings
from pegboard_undo._states import NOTHING, UNWATCHED

if TYPE_CHECKING:
    from pegboard_undo._watcher import Watcher

WATCH_ABOVE = 60
"""With fewer files, reading every folder is as quick as asking the kernel."""
VERSION_CONTROL = (".git", ".hg", ".jj", ".svn")
MARKS_OF_A_CACHE = ("CACHEDIR.TAG", "pyvenv.cfg")

Found = dict[str, os.stat_result | None]
"""The names in a folder, each with its status, or None if the index has it right."""


class TooLarge(Exception):
    pass


class Abandoned(Exception):
    pass


class Tree:
    """The index of one root: for each watched folder, the stamp and state of each name in it."""

    def __init__(self, root: str, records: Records, settings: Settings) -> None:
        self.root = root
        self.listings = records.listings(root)
        self.unwatched: set[str] = set()
        self._noted: set[str] = set()
        self.records, self.settings = records, settings
        self.watcher: Watcher | None = None
        self.files = sum(map(len, self.listings.values()))
        self.bytes = sum(map(_bytes, self.listings.values()))

    def scan(self, fence: Fence, thorough: bool, stop: threading.Event) -> list[Step]:
        """Bring the index up to date, and return what had changed."""
        if thorough and not self.records.has_listings(self.root):
            # Another process may have cleaned the index away, and its copies with it.
            self.listings, self.files, self.bytes = {}, 0, 0
        if self.watcher is None and self.files > WATCH_ABOVE:
            from pegboard_undo._watcher import Watcher

            self.watcher, thorough = Watcher(), True
        dirty = self.watcher.changed() if self.watcher else None
        dirty = None if dirty is None else dirty | self._noted
        try:
            scan = _Scan(self, fence, None if thorough else dirty, stop)
            if dirty and not thorough and scan.has_hard_links:
                scan = _Scan(self, fence, None, stop)  # Their other names raise no event.
            updates = scan.finish()
            self.records.save_listings(self.root, updates)
        except BaseException:
            self.close()  # The events that were read are lost, so the next scan reads everything.
            raise
        self.files, self.bytes, self._noted = scan.files, scan.bytes, set()
        self.unwatched = {path for path in self.unwatched if os.path.dirname(path) not in scan.read}
        self.unwatched |= scan.unwatched
        for folder, listing in updates.items():
            if listing is None:
                self.listings.pop(folder, None)
            else:
                self.listings[folder] = listing
        return scan.steps

    def note(self, path: str, state: str) -> None:
        """Take in a change that is already on record, so that no scan finds it again."""
        folder, name = os.path.split(path)
        listing = self.listings.get(folder)
        if listing is None or path in self.listings or path in self.unwatched:
            return
        if states.kind(state) == "folder":
            self.listings[path] = {}
        self.files -= name in listing
        self.bytes -= _bytes({name: listing.pop(name, ["", NOTHING])})
        if state:
            listing[name] = ["", state]
            self.files += 1
        self._noted |= {folder, path}

    def close(self) -> None:
        if self.watcher:
            self.watcher.close()
            self.watcher = None


class _Scan:
    """One comparison. It lists first and copies after, to give up early on a huge workspace."""

    def __init__(
        self, tree: Tree, fence: Fence, dirty: set[str] | None, stop: threading.Event
    ) -> None:
        self.has_hard_links = False
        self.steps: list[Step] = []
        self.read: set[str] = set()
        self.unwatched: set[str] = set()
        self.files, self.bytes = tree.files, tree.bytes
        self._tree, self._fence, self._dirty, self._stop = tree, fence, dirty, stop
        self._updates: dict[str, Listing | None] = {}
        self._to_copy: list[tuple[os.stat_result, str, Listing, str | None]] = []
        # Each folder comes with whether what appears in it is news, as it is not in a first scan.
        self._waiting: list[tuple[str, Found, bool]] = []

        for folder in [tree.root] if dirty is None else sorted(dirty):
            known = folder in tree.listings
            if folder not in self.read and (known or folder == tree.root):
                if (found := self._list(folder)) is not None:
                    self._waiting.append((folder, found, known))
                while self._waiting:
                    self._compare(*self._waiting.pop())

    def finish(self) -> dict[str, Listing | None]:
        """Copy what is new, smallest first while there is room, and return the changed listings."""
        records, settings = self._tree.records, self._tree.settings
        limit = int(settings.max_file_mb * 1e6)
        for status, path, listing, before in sorted(self._to_copy, key=lambda job: job[0].st_size):
            if self._stop.is_set():
                raise Abandoned
            # A stamp that may not show the next change is spoilt, so that the file is read again.
            stamp = "?" * states.is_fresh(status) + states.stamp(status)
            # Files that lie untouched must leave room for those that are being worked on.
            room = settings.max_total_mb * 1e6 * (1 / 4 if before is None else 1 / 3)
            if status.st_size <= limit and self.bytes + status.st_size > room:
                state = states.unsaved(status, "the workspace is too large for max_total_mb")
            else:
                state = states.look(path, records.keep, limit)
            self.bytes += status.st_size if states.digest(state) else 0
            listing[os.path.basename(path)] = [stamp, state]
            self._record(path, before, state)
        return self._updates

    def _list(self, folder: str) -> Found | None:
        if self._stop.is_set():
            raise Abandoned
        found: Found = {}
        old, most = self._tree.listings.get(folder, {}), self._tree.settings.max_files
        try:
            with states.pinned(folder) as (outer, name):
                where = name if outer is None else os.open(name or ".", states.READ, dir_fd=outer)
            try:
                with os.scandir(where) as entries:
                    if self._tree.watcher:
                        self._tree.watcher.add(folder)
                    for count, entry in enumerate(entries):
                        if count > most:
                            raise TooLarge
                        try:
                            status = entry.stat(follow_symlinks=False)
                        except FileNotFoundError:
                            continue
                        known = old.get(name := entry.name)
                        found[name] = None if known and known[0] == states.stamp(status) else status
            finally:
                if isinstance(where, int):
                    os.close(where)
        except OSError:
            return None
        return found

    def _compare(self, folder: str, found: Found, news: bool) -> None:
        self.read.add(folder)
        old = self._tree.listings.get(folder, {})
        self.files += len(found) - len(old)
        if self.files > self._tree.settings.max_files:
            raise TooLarge
        if found and len(found) == len(old) and not any(found.values()):
            return
        new: Listing = {}
        for name, status in found.items():
            if status is None:
                new[name] = old[name]
                continue
            known = old.get(name)
            path = os.path.join(folder, name)
            before = (known[1] if known else NOTHING) if news else None
            if name in VERSION_CONTROL or self._fence.hides(path):
                new[name] = self._pass_over(path, before)
            elif stat.S_ISDIR(status.st_mode):
                new[name] = self._enter(path, status, known, before)
            else:
                self._forget(path, news)
                self.has_hard_links |= status.st_nlink > 1
                self._to_copy.append((status, path, new, before))
        for name in old.keys() - found.keys():
            self._forget(os.path.join(folder, name), news)
            self._record(os.path.join(folder, name), old[name][1] if news else None, NOTHING)
        if len(new) != len(found) or new != old or folder not in self._tree.listings:
            self.bytes += _bytes(new) - _bytes(old)
            self._updates[folder] = new

    def _enter(
        self, path: str, status: os.stat_result, known: list[str] | None, before: str | None
    ) -> list[str]:
        entry = ["", states.folder_state(status)]
        watched = path in self._tree.listings
        if watched and self._dirty is not None and path not in self._dirty and known == entry:
            return entry
        found = None if os.path.basename(path) in self._tree.settings.skip else self._list(path)
        if found is None or any(mark in found for mark in MARKS_OF_A_CACHE):
            return self._pass_over(path, before)
        # What was in a folder before it was watched is not new, and undo must not delete it.
        was_unseen = before == UNWATCHED or (states.kind(before or "") == "folder" and not watched)
        self._waiting.append((path, found, before is not None and not was_unseen))
        self._record(path, before, entry[1])
        return entry

    def _pass_over(self, path: str, before: str | None) -> list[str]:
        self.unwatched.add(path)
        self._forget(path, news=False)
        self._record(path, before or None, UNWATCHED)
        return ["", UNWATCHED]

    def _forget(self, path: str, news: bool) -> None:
        """Drop the listings of a folder that is no longer there, or no longer watched."""
        gone = [path] if path in self._tree.listings else []
        for folder in gone:
            listing = self._tree.listings[folder]
            self.read.add(folder)
            self._updates[folder] = None
            self.files, self.bytes = self.files - len(listing), self.bytes - _bytes(listing)
            for name, (_, state) in listing.items():
                inner = os.path.join(folder, name)
                self._record(inner, state if news else None, NOTHING)
                gone += [inner] if inner in self._tree.listings else []

    def _record(self, path: str, before: str | None, after: str) -> None:
        if before is not None and before != after:
            self.steps.append(Step(path, before, after))


def _bytes(listing: Listing) -> int:
    """The size of the copies that a listing names."""
    kept = (stamp for stamp, state in listing.values() if stamp and not state.startswith("unsaved"))
    return sum(int(stamp.split(":")[1]) for stamp in kept)
