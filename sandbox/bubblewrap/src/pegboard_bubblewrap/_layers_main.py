"""Lays overlays over folders, and becomes bwrap: `python -I -S _layers_main.py JOB [COMMAND...]`.

The kernel forbids two overlays with one upper folder, so bwrap's own option would allow only one
sandbox at a time. Instead, all that use the same layers start in one mount namespace, where each
overlay is mounted once. It lasts as long as any of them, and a file lists them for the next.

Without a command, it prints the layers that it could mount. This file runs alone, so it imports
only the standard library.
"""

import ctypes
import fcntl
import json
import os
import sys
from contextlib import suppress

MS_REMOUNT, MNT_DETACH = 32, 2
libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def identity(pid: str) -> str:
    """A process, told from any later one with its number."""
    with open(f"/proc/{pid}/stat", "rb") as status, open("/proc/sys/kernel/random/boot_id") as boot:
        started = int(status.read().rpartition(b")")[2].split()[19])
        return f"{pid} {started} {boot.read().strip()}"


def namespaces(member: str) -> list[int] | None:
    """Descriptors for those namespaces of a process that we are not in, unless it has ended."""
    pid = member.split()[0]
    with suppress(OSError):
        paths = [(f"/proc/{pid}/ns/{name}", f"/proc/self/ns/{name}") for name in ("user", "mnt")]
        found = [os.open(new, os.O_RDONLY) for new, own in paths if not os.path.samefile(new, own)]
        if identity(pid) == member:  # Check them once they are open, when they cannot be swapped.
            return found
    return None


def new_namespaces(bwrap: str) -> list[int]:
    """Made by bwrap, since some systems allow that to no other program."""
    (from_child, child_out), (child_in, to_child) = os.pipe(), os.pipe()
    argv = [bwrap, "--dev-bind", "/", "/", "/bin/sh", "-c", "echo $$; read line"]
    streams = [(os.POSIX_SPAWN_DUP2, child_in, 0), (os.POSIX_SPAWN_DUP2, child_out, 1)]
    child = os.posix_spawn(bwrap, argv, {}, file_actions=streams)
    os.close(child_out)
    found = namespaces(identity(os.read(from_child, 32).decode().strip()))
    os.close(to_child)
    os.waitpid(child, 0)
    if not found:
        raise OSError("bwrap made no namespace")
    return found


def join(members_file: str, bwrap: str) -> None:
    with open(members_file, "a+") as file:
        file.seek(0)
        living = {
            member: found for member in file.read().splitlines() if (found := namespaces(member))
        }
        for descriptor in next(iter(living.values()), None) or new_namespaces(bwrap):
            checked(libc.setns(descriptor, 0))
        file.truncate(0)
        print(*living, identity(str(os.getpid())), sep="\n", file=file)


def lay(place: str, source: str) -> None:
    upper, work, view = (os.path.join(source, name) for name in ("upper", "work", "view"))
    for folder in (upper, work, view):
        os.makedirs(folder, 0o700, exist_ok=True)
    # The mount is named after the folders in it, which the user may delete and make anew.
    name = f"layer-{os.stat(place).st_ino}-{os.stat(upper).st_ino}".encode()
    if os.path.ismount(view):
        with open("/proc/self/mounts", "rb") as table:
            is_current = any(line.startswith(name + b" ") for line in table)
        if is_current:
            # An overlay remembers what it has looked up. This makes it see what the user has added.
            checked(libc.mount(None, os.fsencode(view), None, MS_REMOUNT, None))
            return
        checked(libc.umount2(os.fsencode(view), MNT_DETACH))
    tidy(work)
    # By descriptor, as a comma or colon in a path would be read as part of the options.
    folders = (f"/proc/self/fd/{os.open(path, os.O_PATH)}" for path in (place, upper, work))
    # "volatile" spares the unmount a sync of the whole disk.
    options = "lowerdir={},upperdir={},workdir={},userxattr,volatile,index=off".format(*folders)
    checked(libc.mount(name, os.fsencode(view), b"overlay", 0, options.encode()))
    tidy(work)


def tidy(work: str) -> None:
    """A mount leaves a mark that stops the next one, in a folder that `rm -r` could not remove."""
    with suppress(FileNotFoundError):
        os.chmod(f"{work}/work", 0o700)
        os.unlink(f"{work}/work/incompat/volatile/dirty")
        os.rmdir(f"{work}/work/incompat/volatile")
        os.rmdir(f"{work}/work/incompat")


def covers(gone: dict[str, str]) -> list[str]:
    """bwrap's options to hide files that the user has removed, and that an overlay still shows.

    It does so while an older sandbox has a mount on one, as it has on whatever it hides.
    """
    options = []
    for path, in_view in gone.items():
        if os.path.isdir(in_view):
            options += ["--tmpfs", path, "--remount-ro", path]
        elif os.path.isfile(in_view):
            options += ["--ro-bind", os.devnull, path]
    return options


def main() -> None:
    job, argv = json.loads(sys.argv[1]), sys.argv[2:]
    os.makedirs(job["folder"], exist_ok=True)
    fcntl.flock(os.open(job["folder"], os.O_RDONLY), fcntl.LOCK_EX)  # until the exec or the exit
    join(os.path.join(job["folder"], "members"), job["bwrap"])
    for number, (place, source) in enumerate(job["layers"]):
        try:
            lay(place, source)
        except OSError as error:
            if argv:
                sys.exit(f"{place} could not be layered: {error}")
        else:
            if not argv:
                print(number)
    if argv:
        end = argv.index("--")
        os.execv(argv[0], [*argv[:end], *covers(job["gone"]), *argv[end:]])


if __name__ == "__main__":
    main()
