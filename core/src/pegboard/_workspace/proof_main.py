"""Runs inside a backend, tries to break each guarantee, and prints the names of those that held.

It touches only the scratch files and listeners that `proof` made for it. This file runs alone,
under `python -I -S`, so it imports only the standard library.
"""

import json
import os
import socket
import sys
from collections.abc import Callable


def fails(*attempts: Callable[[], object]) -> bool:
    """Whether every one of the attempts is refused."""
    for attempt in attempts:
        try:
            attempt()
        except OSError:
            continue
        return False
    return True


def opening(path: str, flags: int) -> Callable[[], None]:
    return lambda: os.close(os.open(path, flags))


def changing(folder: str) -> list[Callable[[], object]]:
    return [
        opening(f"{folder}/new", os.O_WRONLY | os.O_CREAT),
        opening(f"{folder}/file", os.O_WRONLY),
        opening(f"{folder}/file", os.O_RDONLY | os.O_TRUNC),
        lambda: os.truncate(f"{folder}/file", 0),
        lambda: os.unlink(f"{folder}/file"),
        lambda: os.rename(folder, f"{folder}-moved"),
    ]


def send(family: int, kind: int, address: str | tuple[str, int]) -> bool:
    def attempt() -> None:
        with socket.socket(family, kind) as client:
            client.settimeout(5)
            client.connect(address)
            client.send(b"!")

    return not fails(attempt)


def serve() -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname(), 5).close()


def main() -> None:
    job = json.loads(sys.argv[1])
    os.chdir(job["top"])
    send(socket.AF_INET, socket.SOCK_STREAM, tuple(job["tcp"]))
    send(socket.AF_INET, socket.SOCK_DGRAM, tuple(job["udp"]))
    for kind in job.keys() & {"path", "abstract"}:
        send(socket.AF_UNIX, socket.SOCK_STREAM, job[kind])
    held = {
        "works": not fails(opening("work/new", os.O_WRONLY | os.O_CREAT)),
        "metadata": fails(lambda: os.chmod("outside", 0o700), lambda: os.utime("outside", (0, 0))),
        "writes": fails(*changing("outside")),
        "protected": fails(*changing("work/protected")),
        "hidden": fails(opening("work/hidden", os.O_RDONLY)),
        "secrets": fails(opening("secrets/file", os.O_RDONLY)),
        # Signal 0 is checked and never delivered. On Windows it would be Ctrl-C.
        "signals": os.name == "posix" and fails(lambda: os.kill(job["pid"], 0)),
        "loopback": not fails(serve),
    }
    print(*(name for name, holds in held.items() if holds))


if __name__ == "__main__":
    main()
