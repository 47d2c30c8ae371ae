"""What a held system call is about to do, in terms of the workspace's paths."""

import errno
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pegboard_undo import _paths as paths
from pegboard_undo._recording import seccomp
from pegboard_undo._recording.journal import Risk
from pegboard_undo._recording.tracker import Tracker
from pegboard_undo._workspace import MARKS_OF_A_CACHE

MAX_LINKS = 40
EXCLUSIVE = os.O_CREAT | os.O_EXCL
NO_REPLACE, EXCHANGE = 1, 2
KEEPERS_OF_HISTORY = ("git", "hg", "jj", "svn")
GIT_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
RISKS: dict[str, Risk] = {"write": "loss", "remove": "loss", "append": "append", "chmod": "mode"}


class Folder(NamedTuple):
    real_path: str
    is_in_workspace: bool
    is_covered: bool


class HeldCalls:
    """This runs for every file that a command makes, so the common cases are kept short."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._journal = tracker, tracker.journal
        self._architecture, self._calls = seccomp.calls_here()
        self._memory = seccomp.Memory()
        self._folders: dict[tuple[int | str, str], Folder] = {}
        """Those in which files were made, by the call's starting folder and its path from there."""

    def forget_folders(self) -> None:
        self._folders.clear()

    def record(self, thread: int, number: int, architecture: int, arguments: Sequence[int]) -> None:
        if self._tracker.is_comparing or self._tracker.users_calls:
            return
        if architecture != self._architecture:
            self._tracker.cannot_watch()
            return
        self._journal.confirm_moves(thread)
        try:
            call = self._calls[number]
            if not self._makes_another_file(thread, call, arguments):
                self._record(thread, call, arguments)
        except OSError as error:
            if error.errno in (errno.EPERM, errno.EACCES, errno.ENOSYS):
                self._tracker.cannot_watch()
            # Otherwise the path is bad or the program is gone, and the call will fail as well.

    def _makes_another_file(
        self, thread: int, call: seccomp.Call, arguments: Sequence[int]
    ) -> bool:
        """The quick way, for what a command may do thousands of times. False if it is not that."""
        flags = arguments[call.flags] if call.effect == "open" and call.flags else 0
        if call.effect != "make" and not flags & os.O_CREAT:
            return False
        text = self._memory.text_at(thread, arguments[call.path])
        name = text.rpartition("/")[2]
        if name[:1] in ("", ".") or name in MARKS_OF_A_CACHE:
            return False
        # A thread's working folder is known to stay as it is, as chdir is held too.
        start: int | str = thread
        if call.folder is not None and (at := _as_int(arguments[call.folder])) != seccomp.AT_CWD:
            start = os.readlink(f"/proc/{thread}/fd/{at}")
        if (key := (start, text.removesuffix(name))) not in self._folders:
            path = self._resolve(thread, arguments, call.folder, call.path, False)
            folder, workspace = os.path.dirname(path or ""), self._tracker.workspace
            if not path or paths.in_version_control(folder):
                return False
            is_inside = bool(workspace.root_of(folder))
            self._folders[key] = Folder(folder, is_inside, workspace.covers(folder))
        folder, is_inside, is_covered = self._folders[key]
        # Such a call fails if anything is there, so it follows no link and destroys nothing.
        only_makes = call.effect == "make" or flags & EXCLUSIVE == EXCLUSIVE
        if not is_inside or (only_makes and not is_covered):
            return only_makes
        if os.access(path := f"{folder}/{name}", os.F_OK, follow_symlinks=False):
            return only_makes
        if is_covered:
            self._journal.before_making(path, thread)
        return True

    def _record(self, thread: int, call: seccomp.Call, arguments: Sequence[int]) -> None:
        effect, flags = call.effect, 0 if call.flags is None else arguments[call.flags]
        if effect in ("chdir", "rename", "symlink", "remove"):
            self.forget_folders()
        if effect == "chdir":
            return
        if effect == "openat2":  # Its flags are in memory, where the filter cannot see them.
            effect, flags = (
                "open",
                int.from_bytes(self._memory.bytes_at(thread, flags, 8), "little"),
            )
            if not flags & seccomp.WRITING:
                return
        if effect == "open":
            if flags & os.O_DIRECTORY:  # O_TMPFILE: the file gets no name until it is linked.
                return
            appends = flags & (os.O_APPEND | os.O_TRUNC) == os.O_APPEND
            effect = "make" if flags & EXCLUSIVE == EXCLUSIVE else "append" if appends else "write"

        follow = effect in ("write", "append", "chmod")
        path = self._resolve(thread, arguments, call.folder, call.path, follow)
        if effect == "rename":
            assert call.second_path is not None
            target = self._resolve(thread, arguments, call.second_folder, call.second_path, False)
            if path and target:
                self._rename(thread, path, target, flags)
        elif path and self._is_covered(thread, path):
            self._change(thread, path, effect)

    def _change(self, thread: int, path: str, effect: str) -> None:
        journal = self._journal
        if effect in ("make", "symlink", "link"):
            if not os.path.lexists(path):  # Otherwise the call fails.
                journal.before_making(path, thread, links=effect == "link")
        elif not _is_read_only(thread, path):  # No copy, and no question, for a call that fails.
            journal.before_changing(path, thread, RISKS[effect], in_place=effect != "remove")

    def _rename(self, thread: int, source: str, target: str, flags: int) -> None:
        covered = [path for path in (source, target) if self._is_covered(thread, path)]
        if not covered or any(_is_read_only(thread, path) for path in covered):
            return
        if flags & NO_REPLACE and os.path.lexists(target):
            return
        if len(covered) == 2 and not flags & EXCHANGE:
            self._journal.before_moving(source, target, thread)
            return
        # What leaves the workspace is as good as deleted, and what enters it as made.
        inside = {
            os.path.relpath(each, path) for path in (source, target) for each in _all(thread, path)
        }
        for path in covered:
            for name in sorted(inside | {"."}):
                if self._is_covered(thread, each := os.path.normpath(os.path.join(path, name))):
                    self._journal.before_changing(each, thread)

    def _is_covered(self, thread: int, path: str) -> bool:
        workspace = self._tracker.workspace
        folder, _, name = path.rpartition("/")
        if ("/." in folder and paths.in_version_control(folder)) or name in paths.VERSION_CONTROL:
            if _keeps_history(thread):
                if not _is_read_only(thread, path):
                    self._tracker.git_may_change(os.readlink(f"/proc/{thread}/cwd"))
                return False
            if name.endswith(".lock"):  # A lock that was brought back would stop git.
                return False
        if name in MARKS_OF_A_CACHE and not os.path.lexists(path):
            workspace.found_cache(folder, name)
            self.forget_folders()
        return workspace.covers(folder or "/")

    def _resolve(
        self,
        thread: int,
        arguments: Sequence[int],
        folder_at: int | None,
        path_at: int,
        follow: bool,
    ) -> str | None:
        """The path that a call means, free of links. None if its folder does not exist."""
        text = self._memory.text_at(thread, arguments[path_at])
        descriptor = seccomp.AT_CWD if folder_at is None else _as_int(arguments[folder_at])
        start = f"/proc/{thread}/" + ("cwd" if descriptor == seccomp.AT_CWD else f"fd/{descriptor}")
        for _ in range(MAX_LINKS):
            if text.startswith("/proc/self/"):
                text = f"/proc/{thread}/{text.removeprefix('/proc/self/')}"
                start, text = "/", text[1:]
            elif text.startswith("/"):
                start, text = f"/proc/{thread}/root", text.lstrip("/")
            folder, _, name = text.rstrip("/").rpartition("/")
            if name in ("", ".", ".."):
                return _real(f"{start}/{text}" if text else start)
            if not (follow and os.path.islink(link := f"{start}/{folder}/{name}")):
                real = _real(f"{start}/{folder}")
                return real and f"{real.rstrip('/')}/{name}"
            text = os.path.join(folder, os.readlink(link))
        return None


def _real(path: str) -> str | None:
    """Let the kernel follow the links: through `/proc`, it sees the sandbox's own mounts."""
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return None
    try:
        return os.readlink(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def _as_int(register: int) -> int:
    return (register + (1 << 31) & 0xFFFFFFFF) - (1 << 31)


def _all(thread: int, path: str) -> list[str]:
    """What lies below a path, as the program sees it."""
    root = f"/proc/{thread}/root"
    return [each.removeprefix(root) for each in paths.below(root + path)]


def _is_read_only(thread: int, path: str) -> bool:
    for each in (path, os.path.dirname(path)):
        with suppress(OSError):
            if not os.path.islink(seen := f"/proc/{thread}/root{each}"):
                return bool(os.statvfs(seen).f_flag & os.ST_RDONLY)
    return False


def _keeps_history(thread: int) -> bool:
    """What git does in `.git` is its own business. But `git clean` can delete a repository."""
    program, *words = os.fsdecode(Path(f"/proc/{thread}/cmdline").read_bytes()).split("\0")
    name = os.path.basename(program).partition("-")[0]
    while words and words[0].startswith("-"):
        words = words[2 if words[0] in GIT_OPTIONS_WITH_A_VALUE else 1 :]
    return name in KEEPERS_OF_HISTORY and words[:1] != ["clean"]
