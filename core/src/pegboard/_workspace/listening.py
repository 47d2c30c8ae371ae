"""Finding the TCP ports on which commands listen. Only Linux tells, through /proc."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

TAG = "PEGBOARD_COMMAND_ID"
"""A command's processes inherit this variable. Their ids would differ outside its sandbox."""
LISTEN = "0A"


def tags_by_port(tags: Collection[str]) -> dict[int, str]:
    """Each port on which a process with one of these tags listens, with that tag."""
    found: dict[int, str] = {}
    for process in Path("/proc").glob("[0-9]*") if tags else ():
        with suppress(OSError):  # It has ended, or is another user's.
            variables = (process / "environ").read_bytes()
            for tag in tags:
                if f"{TAG}={tag}\0".encode() in variables:
                    found |= dict.fromkeys(_ports(process), tag)
    return found


def _ports(process: Path) -> Iterator[int]:
    held = set()
    for descriptor in (process / "fd").iterdir():
        with suppress(OSError):
            held.add(os.readlink(descriptor))
    if not any(name.startswith("socket:") for name in held):
        return
    for table in (process / "net").glob("tcp*"):  # Those of its own network namespace.
        for row in map(str.split, table.read_text(encoding="ascii").splitlines()[1:]):
            address, state, inode = row[1], row[3], row[9]
            if state == LISTEN and f"socket:[{inode}]" in held:
                yield int(address.rpartition(":")[2], 16)
