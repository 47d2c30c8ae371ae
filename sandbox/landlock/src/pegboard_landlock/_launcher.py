"""Confines itself, then becomes the command: `python -I -S _launcher.py N JOB... COMMAND...`.

The job is JSON, in N pieces.

A process of its own, because a thread of Pegboard that restricted itself would let its children
read Pegboard's memory. This file runs alone, so it imports only the standard library.
"""

import ctypes
import errno
import json
import os
import resource
import stat
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress

libc = ctypes.CDLL(None, use_errno=True)


def checked(function: str, *arguments: int | bytes | None) -> int:
    widened = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(libc, function)(*widened)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


# Landlock: see the kernel's Documentation/userspace-api/landlock.rst.

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
REFER, TRUNCATE, IOCTL_DEV, RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
RIGHTS_SINCE = {1: REFER - 1, 2: REFER, 3: TRUNCATE, 5: IOCTL_DEV, 9: RESOLVE_UNIX}
FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX
SCOPES_SINCE, SIGNALS_AND_ABSTRACT_SOCKETS = 6, 0b11

# What ptys, multiprocessing and redirections write to.
DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")


def restrict_files(zones: dict[str, str], hidden: list[str], private: list[str], abi: int) -> None:
    handled = sum(rights for since, rights in RIGHTS_SINCE.items() if since <= abi)
    scopes = SIGNALS_AND_ABSTRACT_SOCKETS if abi >= SCOPES_SINCE else 0
    attributes = struct.pack("QQQ", handled, 0, scopes)
    ruleset = checked("syscall", CREATE_RULESET, attributes, len(attributes), 0)

    def allow(path: str, rights: int) -> None:
        try:
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            return  # What is missing or out of reach needs no rule.
        is_folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
        rights &= handled if is_folder else handled & FILE_RIGHTS
        with suppress(OSError):  # Some files take no rule, and so stay closed.
            checked("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)

    allow("/", READ_DIR)
    for root, access in {"/": "read", **zones}.items():
        if access == "write" and not any(is_same(root, place) for place in private):
            allow(root, handled)
        elif access == "read":
            for path in around(root, hidden):
                allow(path, EXECUTE | READ_FILE)
    for place in private:
        # The host's files may show through. Sockets that are made in here need no right.
        allow(place, handled & ~RESOLVE_UNIX)
    for name in DEVICES:
        allow(os.path.realpath(f"/dev/{name}"), handled)
    checked("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def is_same(path: str, other: str) -> bool:
    return os.path.exists(path) and os.path.samefile(path, other)


def identity(path: str) -> list[int]:
    status = os.stat(path)
    return [status.st_dev, status.st_ino]


def around(root: str, holes: list[str]) -> Iterator[str]:
    """Paths that together cover all of `root` but the holes. Landlock can only allow."""
    inside = [hole for hole in holes if hole.startswith(root.rstrip("/") + "/")]
    if root in holes:
        return
    if not inside:
        yield root
        return
    with suppress(OSError):
        for name in os.listdir(root):
            yield from around(os.path.join(root, name), inside)


# Seccomp: a classic BPF program over `struct seccomp_data`.

X86_64 = {
    "socket": 41,
    "ioctl": 16,
    "prlimit": 302,
    "truncate": 76,
    "open": 2,
    "openat": 257,
    "add_key": 248,
    "request_key": 249,
    "keyctl": 250,
    "bpf": 321,
    "userfaultfd": 323,
}
GENERIC = {
    "socket": 198,
    "ioctl": 29,
    "prlimit": 261,
    "truncate": 45,
    "openat": 56,
    "add_key": 217,
    "request_key": 218,
    "keyctl": 219,
    "bpf": 280,
    "userfaultfd": 282,
}
MACHINES = {
    "x86_64": (0xC000003E, X86_64),
    "aarch64": (0xC00000B7, GENERIC),
    "riscv64": (0xC00000F3, GENERIC),
}
IO_URING_SETUP, OPENAT2, X32_CALLS = 425, 437, 0x40000000
AF_UNIX, AF_INET, AF_INET6, AF_NETLINK = 1, 2, 10, 16
TIOCSTI, TIOCLINUX = 0x5412, 0x541C
LOAD, AND, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
ALLOW, REFUSE, UNKNOWN = 0x7FFF0000, 0x50000 | errno.EPERM, 0x50000 | errno.ENOSYS


def step(code: int, value: int, skip_if: int = 0, skip_unless: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if, skip_unless, value)


def when(value: int, *steps: bytes) -> bytes:
    body = b"".join(steps)
    return step(IF_EQUAL, value, skip_unless=len(body) // 8) + body


def by_argument(index: int, values: list[int], verdict: int, mask: int = 0xFFFFFFFF) -> bytes:
    """Give the verdict if the argument is one of the values, and the other verdict if not."""
    cases = b"".join(when(value, step(RETURN, verdict)) for value in values)
    otherwise = step(RETURN, REFUSE if verdict == ALLOW else ALLOW)
    return step(LOAD, 16 + 8 * index) + step(AND, mask) + cases + otherwise


def restrict_calls(internet: bool, abi: int) -> None:
    architecture, numbers = MACHINES[os.uname().machine]
    families = [AF_UNIX, AF_NETLINK, *([AF_INET, AF_INET6] if internet else [])]
    refused = ("add_key", "request_key", "keyctl", "bpf", "userfaultfd")
    rules = {numbers[name]: step(RETURN, REFUSE) for name in refused}
    rules[IO_URING_SETUP] = step(RETURN, UNKNOWN)  # It can open sockets unseen.
    rules[numbers["socket"]] = by_argument(0, families, ALLOW)
    rules[numbers["ioctl"]] = by_argument(1, [TIOCSTI, TIOCLINUX], REFUSE)
    rules[numbers["prlimit"]] = by_argument(0, [0], ALLOW)
    if abi < 3:  # Landlock does not yet see a file being emptied without being opened to write.
        emptying, mask = [os.O_TRUNC, os.O_TRUNC | os.O_ACCMODE], os.O_TRUNC | os.O_ACCMODE
        rules[numbers["truncate"]] = step(RETURN, REFUSE)
        rules[OPENAT2] = step(RETURN, UNKNOWN)
        rules[numbers["openat"]] = by_argument(2, emptying, REFUSE, mask)
        if "open" in numbers:
            rules[numbers["open"]] = by_argument(1, emptying, REFUSE, mask)
    program = b"".join(
        [
            step(LOAD, 4),  # Calls of another architecture have other numbers.
            step(IF_EQUAL, architecture, skip_if=1),
            step(RETURN, UNKNOWN),
            step(LOAD, 0),
            step(IF_AT_LEAST, X32_CALLS, skip_unless=1),
            step(RETURN, UNKNOWN),
            *(when(number, rule) for number, rule in rules.items()),
            step(RETURN, ALLOW),
        ]
    )
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(buffer))
    checked("prctl", PR_SET_SECCOMP, SECCOMP_MODE_FILTER, header, 0, 0)


# Privileges and resources

PR_SET_SECCOMP, SECCOMP_MODE_FILTER, PR_SET_NO_NEW_PRIVS = 22, 2, 38
CAPABILITY_VERSION = 0x20080522
FILE_CAPABILITIES = 0b11011  # CHOWN, DAC_OVERRIDE, FOWNER and FSETID


def drop_privileges() -> None:
    """Root keeps only what it needs to work in a folder that another user owns."""
    checked("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    header, sets = struct.pack("Ii", CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    libc.capget(header, sets)
    kept = sets[1] & FILE_CAPABILITIES
    checked("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def restrict_resources(limits: dict[str, int]) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for name, wanted in limits.items():
        if wanted > 0:
            kind = getattr(resource, name)
            soft, hard = (wanted if n < 0 else min(n, wanted) for n in resource.getrlimit(kind))
            resource.setrlimit(kind, (soft, hard))


def main() -> None:
    end = 2 + int(sys.argv[1])
    job, argv = json.loads("".join(sys.argv[2:end])), sys.argv[end:]
    abi = checked("syscall", CREATE_RULESET, None, 0, 1)
    abi = min(abi, job["max_abi"] or abi)
    # In a network namespace of its own, a socket reaches only the sandbox's loopback.
    isolated = job["host_network"] and job["host_network"] != os.readlink("/proc/self/ns/net")
    restrict_resources(job["limits"])
    drop_privileges()
    # Allowing around a path shuts out files made beside it later, so do so only where needed.
    devices = {path: os.stat(path).st_dev for path in job["hidden"] if os.path.exists(path)}
    exposed = [path for path, device in devices.items() if device == job["hidden"][path]]
    private = [place for place, real in job["stand_ins"].items() if identity(place) != real]
    restrict_files(job["zones"], exposed, private, abi)
    restrict_calls(job["network"] or isolated, abi)
    os.execv(argv[0], argv)


if __name__ == "__main__":
    try:
        main()
    except (OSError, KeyError) as error:
        sys.exit(f"Landlock could not confine the command: {error!r}")
