"""Reading what was piped in, from a standard input that may never end."""

import os
import stat
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from pegboard_text._pipeline import is_in_pipeline

QUIET_SECONDS = 1
"""How long input is waited for before the user is told of that."""
SILENCE_SECONDS = 3
IGNORED = (
    f"Standard input was silent for {SILENCE_SECONDS} s, and is ignored. "
    'To wait for it, put - after the prompt: pegboard exec "PROMPT" -'
)


def read_piped(limit: int, say: Callable[[str], None], *, wait: bool = False) -> bytes:
    """Standard input, until it ends or `limit` bytes have come. `say` tells the user of a delay.

    Many callers leave it open and never write. So without `wait`, only a pipeline may be silent.
    """
    if sys.stdin is None:
        return b""
    if wait:
        return sys.stdin.buffer.read(limit)
    if stat.S_ISCHR(os.fstat(0).st_mode):  # such as /dev/null
        return b""
    if stat.S_ISREG(os.fstat(0).st_mode) and os.lseek(0, 0, os.SEEK_CUR):
        return b""  # A loop such as `while read line; do …; done < list` is reading it.
    data = bytearray()

    def read() -> None:
        # Not through `sys.stdin`, whose lock a waiting thread would hold as Python exits.
        with suppress(OSError):
            while len(data) < limit and (chunk := os.read(0, 1 << 16)):
                data.extend(chunk)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    reader.join(QUIET_SECONDS)
    if reader.is_alive() and not data and not is_in_pipeline():
        reader.join(SILENCE_SECONDS - QUIET_SECONDS)
        if reader.is_alive() and not data:
            say(IGNORED)
            return b""
    if reader.is_alive():
        say("Waiting for the end of standard input.")
        reader.join()
    return bytes(data)
