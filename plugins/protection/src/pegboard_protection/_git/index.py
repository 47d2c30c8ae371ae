"""Git's index file, as gitformat-index(5) describes it.

Git could read and change it for us, but only from inside a sandbox, and not while one is set up.
"""

import hashlib
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

SUBMODULE_MODE = struct.pack(">I", 0o160000)
MODES = {struct.pack(">I", mode) for mode in (0o100644, 0o100755, 0o120000, 0o160000, 0o040000)}
STAT_BYTES = 40
EXTENDED, STAGE = 0x4000, 0x3000
SKIP_WORKTREE = 0x4000
"""Among the extended flags: git takes the file for unchanged, and does not look at it."""
# These hold offsets into the file, or what git saw of the working tree. It makes them anew.
CACHES = (b"EOIE", b"IEOT", b"FSMN", b"UNTR")


class Unreadable(Exception):
    """The index is damaged, or of a kind that is not read here."""


class Entry(NamedTuple):
    name: bytes
    stat: bytes
    object: bytes
    flags: int
    extended: int

    @property
    def mode(self) -> bytes:
        return self.stat[24:28]

    @property
    def is_skipped(self) -> bool:
        return bool(self.extended & SKIP_WORKTREE)


@dataclass(frozen=True)
class Index:
    algorithm: str
    version: int = 2
    entries: tuple[Entry, ...] = ()
    extensions: tuple[bytes, ...] = ()

    @property
    def staged(self) -> set[tuple[bytes, bytes, bytes, int]]:
        """What it says, without the times and sizes that even `git status` renews."""
        return {(e.name, e.mode, e.object, e.flags & STAGE) for e in self.entries}

    @property
    def submodules(self) -> set[bytes]:
        return {entry.name for entry in self.entries if entry.mode == SUBMODULE_MODE}

    def skipping(self, names: Collection[bytes], skip: bool = True) -> "Index":
        def changed(entry: Entry) -> Entry:
            bit = SKIP_WORKTREE if skip and not entry.flags & STAGE else 0
            return entry._replace(extended=entry.extended & ~SKIP_WORKTREE | bit)

        if not names:
            return self
        entries = (changed(entry) if entry.name in names else entry for entry in self.entries)
        return replace(self, entries=tuple(entries))

    def differences(self, other: "Index") -> set[bytes]:
        return {name for name, *_ in self.staged ^ other.staged}

    def taking(self, names: Collection[bytes], other: "Index") -> "Index":
        """With these entries as the other has them. The cached trees no longer hold, and go."""
        if not names:
            return self
        entries = [entry for entry in self.entries if entry.name not in names]
        entries += (entry for entry in other.entries if entry.name in names)
        entries.sort(key=lambda entry: (entry.name, entry.flags & STAGE))
        extensions = tuple(each for each in self.extensions if not each.startswith(b"TREE"))
        return replace(self, entries=tuple(entries), extensions=extensions)

    def __bytes__(self) -> bytes:
        version = 4 if self.version == 4 else 3 if any(e.extended for e in self.entries) else 2
        pieces, previous = [struct.pack(">4sII", b"DIRC", version, len(self.entries))], b""
        for name, stat, object_name, flags, extended in self.entries:
            bits = [flags | EXTENDED, extended] if extended else [flags & ~EXTENDED]
            head = stat + object_name + struct.pack(f">{len(bits)}H", *bits)
            if version == 4:
                pieces.append(head + _varint(len(previous)) + name + b"\0")
            else:
                pieces.append(head + name + bytes(8 - (len(head) + len(name)) % 8))
            previous = name
        data = b"".join([*pieces, *self.extensions])
        return data + hashlib.new(self.algorithm, data, usedforsecurity=False).digest()


def parse(data: bytes, algorithm: str) -> Index:
    """No data is an empty index, as a new repository has none."""
    try:
        return _parse(data, algorithm) if data else Index(algorithm)
    except (struct.error, ValueError, IndexError) as error:
        raise Unreadable("its index is damaged") from error


def may_name(data: bytes, names: Collection[bytes]) -> bool:
    return any(may_have(data, name + b"\0") for name in names)


def may_have(data: bytes, part_of_name: bytes) -> bool:
    """A quick look before parsing. Only version 4 does not write each name out."""
    return data[4:8] == struct.pack(">I", 4) or part_of_name in data


def _parse(data: bytes, algorithm: str) -> Index:
    signature, version, count = struct.unpack_from(">4sII", data)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise Unreadable("its index is in an unknown format")
    hash_bytes = hashlib.new(algorithm, usedforsecurity=False).digest_size
    fixed = struct.Struct(f">{STAT_BYTES}s{hash_bytes}sH")
    entries, start, name = [], 12, b""
    for _ in range(count):
        stat, object_name, flags = fixed.unpack_from(data, start)
        at, extended, shared = start + fixed.size, 0, b""
        if flags & EXTENDED:
            (extended,), at = struct.unpack_from(">H", data, at), at + 2
        if version == 4:  # A name says how much of the one before it to drop.
            dropped, at = _read_varint(data, at)
            shared = name[: len(name) - dropped]
        end = data.index(b"\0", at)
        name = shared + data[at:end]
        entries.append(Entry(name, stat, object_name, flags, extended))
        start = end + (1 if version == 4 else 8 - (end - start) % 8)
    extensions = tuple(_extensions(data[start:-hash_bytes]))
    if not {entry.mode for entry in entries} <= MODES:
        raise ValueError("git writes no such mode")
    return Index(algorithm, version, tuple(entries), extensions)


def _extensions(data: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(data):
        signature, size = struct.unpack_from(">4sI", data, start)
        if signature == b"link":
            raise Unreadable("its index is split (core.splitIndex)")
        if signature not in CACHES:
            yield data[start : start + 8 + size]
        start += 8 + size


def _read_varint(data: bytes, start: int) -> tuple[int, int]:
    value = -1
    for at in range(start, start + 4):
        value = (value + 1) << 7 | data[at] & 0x7F
        if data[at] < 0x80:
            return value, at + 1
    raise ValueError("no name is that long")


def _varint(value: int) -> bytes:
    digits = [value & 0x7F]
    while value := value >> 7:
        value -= 1
        digits.append(0x80 | value & 0x7F)
    return bytes(reversed(digits))
