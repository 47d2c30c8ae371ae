"""Runs a command with a restricted token, in a job: `python -I -S _launcher.py GRANTS COMMAND...`.

This file runs alone, so it imports only the standard library. The layouts are for 64-bit Windows.
"""

import ctypes
import json
import struct
import subprocess
import sys
from ctypes import byref, c_uint32, c_void_p
from typing import Any

GRANT, DENY, INHERITED_BY_ALL = 1, 3, 3
FILE_OBJECT, DACL = 1, 4
MODIFY, GENERIC_ALL = 0x1301BF, 0x10000000
CHANGE = 0x10156  # Writing data and attributes, and deleting. Not the rights that reading shares.
TOKEN_ALL_ACCESS, TOKEN_GROUPS, TOKEN_DEFAULT_DACL = 0xF01FF, 2, 6
LOGON_GROUP = 0xC0000000
NO_PRIVILEGES, NO_ADMINISTRATOR, WRITE_RESTRICTED = 1, 4, 8
JOB_EXTENDED_LIMITS, KILL_ON_CLOSE, NO_CRASH_DIALOG = 9, 0x2000, 0x400
SUSPENDED, USE_STANDARD_HANDLES, FOR_EVER = 4, 0x100, 0xFFFFFFFF
EVERYONE = "S-1-1-0"

windows: Any = ctypes  # What follows exists only there.
kernel = windows.WinDLL("kernel32", use_last_error=True)
security = windows.WinDLL("advapi32", use_last_error=True)
kernel.GetStdHandle.restype = kernel.CreateJobObjectW.restype = c_void_p


def succeeds(result: object) -> None:
    if not result:
        raise windows.WinError(windows.get_last_error())


def no_error(code: int) -> None:
    if code:
        raise windows.WinError(code)


def sid(text: str) -> int:
    address = c_void_p()
    succeeds(security.ConvertStringSidToSidW(text, byref(address)))
    return address.value or 0


def with_entries(old: c_void_p | None, sids: list[int], mode: int, rights: int) -> c_void_p:
    # EXPLICIT_ACCESS_W, whose trustee is given by SID.
    entries = b"".join(
        struct.pack("IIIPIIIP", rights, mode, INHERITED_BY_ALL, 0, 0, 0, 0, each) for each in sids
    )
    new = c_void_p()
    no_error(security.SetEntriesInAclW(len(sids), entries, old, byref(new)))
    return new


def add_entry(path: str, identity: int, mode: int, rights: int) -> None:
    old, descriptor = c_void_p(), c_void_p()
    no_error(
        security.GetNamedSecurityInfoW(
            path, FILE_OBJECT, DACL, None, None, byref(old), None, byref(descriptor)
        )
    )
    if not old:  # No list means access for all, and a list of one entry would lock the user out.
        return
    size = struct.unpack("2xH", ctypes.string_at(old, 4))[0]
    wanted = ctypes.string_at(identity, security.GetLengthSid(c_void_p(identity)))
    if wanted not in ctypes.string_at(old, size):
        new = with_entries(old, [identity], mode, rights)
        no_error(security.SetNamedSecurityInfoW(path, FILE_OBJECT, DACL, None, None, new, None))


def restricted_token(identities: list[int]) -> c_void_p:
    own, token, size = c_void_p(), c_void_p(), c_uint32()
    succeeds(security.OpenProcessToken(c_void_p(-1), TOKEN_ALL_ACCESS, byref(own)))
    security.GetTokenInformation(own, TOKEN_GROUPS, None, 0, byref(size))
    groups = ctypes.create_string_buffer(size.value)
    succeeds(security.GetTokenInformation(own, TOKEN_GROUPS, groups, size, byref(size)))
    (count,) = struct.unpack_from("I", groups)
    members = struct.iter_unpack("PI4x", groups.raw[8 : 8 + 16 * count])
    # No program starts without the logon session and Everyone: the desktop and NUL need them.
    logon = [address for address, flags in members if flags & LOGON_GROUP == LOGON_GROUP]
    sids = [*identities, *logon, sid(EVERYONE)]
    table = b"".join(struct.pack("PI4x", each, 0) for each in sids)
    flags = NO_PRIVILEGES | NO_ADMINISTRATOR | WRITE_RESTRICTED
    succeeds(
        security.CreateRestrictedToken(own, flags, 0, None, 0, None, len(sids), table, byref(token))
    )
    # The command must be able to use the pipes and processes that it makes.
    default = with_entries(None, sids[:-1], GRANT, GENERIC_ALL)
    succeeds(security.SetTokenInformation(token, TOKEN_DEFAULT_DACL, byref(default), 8))
    return token


def new_job() -> c_void_p:
    job = c_void_p(kernel.CreateJobObjectW(None, None))
    succeeds(job)
    limits = struct.pack("16xI124x", KILL_ON_CLOSE | NO_CRASH_DIALOG)
    succeeds(kernel.SetInformationJobObject(job, JOB_EXTENDED_LIMITS, limits, len(limits)))
    return job


def run(argv: list[str], token: c_void_p, job: c_void_p) -> int:
    streams = [kernel.GetStdHandle(number) or 0 for number in (-10, -11, -12)]
    for stream in streams:
        kernel.SetHandleInformation(c_void_p(stream), 1, 1)  # so that it is inherited
    desktop = ctypes.create_unicode_buffer("Winsta0\\Default")
    # STARTUPINFOW: its size, the desktop, the flags and the three streams.
    layout = (104, ctypes.addressof(desktop), USE_STANDARD_HANDLES, *streams)
    startup = ctypes.create_string_buffer(struct.pack("I12xP36xI16x3P", *layout))
    line = ctypes.create_unicode_buffer(subprocess.list2cmdline(argv))
    started = (c_void_p * 3)()
    succeeds(
        security.CreateProcessAsUserW(
            token, None, line, None, None, True, SUSPENDED, None, None, startup, started
        )
    )
    process, thread, status = c_void_p(started[0]), c_void_p(started[1]), ctypes.c_int32()
    try:
        succeeds(kernel.AssignProcessToJobObject(job, process))
    except OSError:
        kernel.TerminateProcess(process, 1)
        raise
    kernel.ResumeThread(thread)
    kernel.WaitForSingleObject(process, c_uint32(FOR_EVER))
    succeeds(kernel.GetExitCodeProcess(process, byref(status)))
    return status.value


def main() -> int:
    identities = []
    for grant in json.loads(sys.argv[1]):
        identities.append(identity := sid(grant["sid"]))
        for path in grant["but"]:  # First: under the grant they would inherit this identity.
            add_entry(path, identity, DENY, CHANGE)
        add_entry(grant["root"], identity, GRANT, MODIFY)
    return run(sys.argv[2:], restricted_token(identities), new_job())


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(f"Windows could not confine the command: {error}")
