"""Asking Linux which folders have changed, so that a scan need not read them all."""

import ctypes
import os
import struct
import sys
from contextlib import suppress

_EVENT = struct.Struct("iIII")
# Modify, attrib, close-write, both ends of a move, create and delete; of a folder, not by a link.
_MASK = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200 | 0x1000000 | 0x2000000
_OVERFLOW, _GONE = 0x4000, 0x8000
_MOVE, _OF_A_FOLDER = 0x40 | 0x80, 0x40000000


class Watcher:
    """inotify. Where that is lacking or has run out, it says that anything may have changed."""

    def __init__(self) -> None:
        self._folders: dict[int, str] = {}
        self._descriptor = -1
        if sys.platform == "linux":
            self._libc = ctypes.CDLL(None)
            self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def add(self, folder: str) -> None:
        if self._descriptor >= 0:
            watch = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _MASK)
            self._folders[watch] = folder
            if watch < 0:
                self.close()

    def changed(self) -> set[str] | None:
        """The folders in which something happened since the last call, or None for any."""
        if self._descriptor < 0:
            return None
        folders, complete = set(), True
        with suppress(BlockingIOError):
            while data := os.read(self._descriptor, 1 << 16):
                offset = 0
                while offset < len(data):
                    watch, mask, _, length = _EVENT.unpack_from(data, offset)
                    offset += _EVENT.size + length
                    # A watch goes along with a folder that moves, so our names for them are stale.
                    if mask & _OVERFLOW or (mask & _MOVE and mask & _OF_A_FOLDER):
                        complete = False
                    if watch in self._folders:
                        folders.add(self._folders[watch])
                    if mask & _GONE:
                        self._folders.pop(watch, None)
        return folders if complete else None

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
