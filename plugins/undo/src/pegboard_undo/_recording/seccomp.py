"""Having Linux hold each system call that changes a file, until we have looked at it.

See seccomp_unotify(2). This is bookkeeping, and no guard: a hostile program could change a path
after it has been read. The sandbox still decides what the call may do.
"""

import ctypes
import errno
import os
import struct
import sys
from typing import NamedTuple

AT_CWD = -100


class Call(NamedTuple):
    """Where a system call has its arguments, by their positions. A folder of None is the cwd."""

    effect: str
    folder: int | None
    path: int
    flags: int | None = None
    second_folder: int | None = None
    second_path: int | None = None


# Each with its number on x86-64, and its number on ARM64 and RISC-V, which lack the older ones.
# fchmod is left out: it nearly always follows an open, and would double the cost of unpacking.
CALLS = {
    (2, None): Call("open", None, 0, flags=1),
    (257, 56): Call("open", 0, 1, flags=2),
    (437, 437): Call("openat2", 0, 1, flags=2),
    (85, None): Call("write", None, 0),  # creat
    (76, 45): Call("write", None, 0),  # truncate
    (90, None): Call("chmod", None, 0),
    (268, 53): Call("chmod", 0, 1),
    (452, 452): Call("chmod", 0, 1),
    (83, None): Call("make", None, 0),  # mkdir
    (258, 34): Call("make", 0, 1),
    (133, None): Call("make", None, 0),  # mknod
    (259, 33): Call("make", 0, 1),
    (88, None): Call("symlink", None, 1),
    (266, 36): Call("symlink", 1, 2),
    (86, None): Call("link", None, 1),
    (265, 37): Call("link", 2, 3),
    (84, None): Call("remove", None, 0),  # rmdir
    (87, None): Call("remove", None, 0),  # unlink
    (263, 35): Call("remove", 0, 1),
    (80, 49): Call("chdir", None, 0),
    (81, 50): Call("chdir", None, 0),  # fchdir
    (82, None): Call("rename", None, 0, second_path=1),
    (264, 38): Call("rename", 0, 1, second_folder=2, second_path=3),
    (316, 276): Call("rename", 0, 1, flags=4, second_folder=2, second_path=3),
}
MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1), "riscv64": (0xC00000F3, 1)}
IO_URING_SETUP = 425
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

LOAD, IF_EQUAL, IF_ANY_OF, RETURN = 0x20, 0x15, 0x45, 0x06
ALLOW, HOLD, UNKNOWN = 0x7FFF0000, 0x7FC00000, 0x50000 | errno.ENOSYS

RECEIVE, SEND, IS_WAITING, SET_FLAGS = 0xC0502100, 0xC0182101, 0x80082102, 0x40082104
GO_ON, WAKE_ON_THE_SAME_CORE = 1, 1
NOTIFICATION = struct.Struct("QIIiI8x6Q")
"""id, thread, flags, the call's number, the architecture, and the arguments."""
RESPONSE = struct.Struct("QqiI")
SHORT, PAGE, PATH_MAX = 256, 4096, 4096


def is_supported() -> bool:
    """From Linux 5.8, a listener is told when the last process that it watches has ended."""
    if sys.platform != "linux" or os.uname().machine not in MACHINES:
        return False
    major, minor = os.uname().release.replace("-", ".").split(".")[:2]
    return sys.maxsize > 1 << 32 and (int(major), int(minor)) >= (5, 8)


def calls_here() -> tuple[int, dict[int, Call]]:
    """This machine's architecture, and its calls by number."""
    architecture, column = MACHINES[os.uname().machine]
    return architecture, {n: call for numbers, call in CALLS.items() if (n := numbers[column])}


def program() -> bytes:
    architecture, calls = calls_here()
    # Calls of another architecture have other numbers. They are held, so that we learn of them.
    steps = [_step(LOAD, 4), _step(IF_EQUAL, architecture, 1, 0), _step(RETURN, HOLD)]
    # io_uring would change files unseen. Programs do without it, as in a container.
    steps += [_step(LOAD, 0), _step(IF_EQUAL, IO_URING_SETUP, 0, 1), _step(RETURN, UNKNOWN)]
    for number, call in calls.items():
        body = [_step(RETURN, HOLD)]
        if call.effect == "open" and call.flags is not None:
            only_to_write = [_step(LOAD, 16 + 8 * call.flags), _step(IF_ANY_OF, WRITING, 0, 1)]
            body = [*only_to_write, *body, _step(RETURN, ALLOW)]
        steps += [_step(IF_EQUAL, number, 0, len(body)), *body]
    return b"".join([*steps, _step(RETURN, ALLOW)])


def _step(code: int, value: int, skip_if: int = 0, skip_unless: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if, skip_unless, value)


class Memory:
    """Reads a command's memory. Yama allows that only to an ancestor, so no helper process can."""

    def __init__(self) -> None:
        self._read = ctypes.CDLL(None, use_errno=True).process_vm_readv
        self._buffer = ctypes.create_string_buffer(PATH_MAX + PAGE)
        self._here = (ctypes.c_size_t * 2)(ctypes.addressof(self._buffer), PATH_MAX + PAGE)
        self._there = (ctypes.c_size_t * 2)()
        self._encoding = sys.getfilesystemencoding()
        self._one, self._none = ctypes.c_ulong(1), ctypes.c_ulong(0)

    def bytes_at(self, thread: int, address: int, size: int) -> bytes:
        self._there[0], self._there[1] = address, size
        count = self._read(thread, self._here, self._one, self._there, self._one, self._none)
        if count < 0:
            raise OSError(ctypes.get_errno(), "The program's memory cannot be read.")
        return ctypes.string_at(self._buffer, count)

    def text_at(self, thread: int, address: int) -> str:
        """The next page may not be there, so it is read only if the text runs on into it."""
        self._there[0], self._there[1] = address, min(SHORT, PAGE - address % PAGE)
        count = self._read(thread, self._here, self._one, self._there, self._one, self._none)
        data = self._buffer.value
        if len(data) >= count:  # That was not all of it, or it failed.
            data = self.bytes_at(thread, address, PAGE - address % PAGE)
            if b"\0" not in data:
                data += self.bytes_at(thread, address + len(data), PAGE)
        return data.partition(b"\0")[0].decode(self._encoding, "surrogateescape")
