"""The prompt: an argument, piped text, or the one followed by the other."""

import os
import stat
import sys
import threading
from contextlib import suppress

from pegboard import ConfigError
from pegboard_exec._text import say

MAX_BYTES = 16 << 20
SILENCE_SECONDS = 3


def read_prompt(words: list[str]) -> str:
    if len(words) > 1:
        raise ConfigError("The prompt is one argument. Put it in quotes.")
    if words and words != ["-"]:
        piped = _text(_piped_if_any())
        prompt = f"{words[0]}\n\n<stdin>\n{piped.rstrip()}\n</stdin>" if piped.strip() else words[0]
    elif sys.stdin is None or (sys.stdin.isatty() and not words):
        prompt = ""
    else:
        prompt = _text(sys.stdin.buffer.read(MAX_BYTES + 1))
    if not prompt.strip():
        raise ConfigError("There is no prompt. Give it as an argument or on standard input.")
    return prompt


def _piped_if_any() -> bytes:
    """Many callers leave standard input open and never write, so silence is not waited out."""
    if sys.stdin is None or stat.S_ISCHR(os.fstat(0).st_mode):  # a terminal, or /dev/null
        return b""
    if stat.S_ISREG(os.fstat(0).st_mode) and os.lseek(0, 0, os.SEEK_CUR):
        return b""  # A loop such as `while read line; do …; done < list` is reading it.
    data = bytearray()

    def read() -> None:
        # Not through `sys.stdin`, whose lock a waiting thread would hold as Python exits.
        with suppress(OSError):
            while len(data) <= MAX_BYTES and (chunk := os.read(0, 1 << 16)):
                data.extend(chunk)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    reader.join(SILENCE_SECONDS)
    if reader.is_alive() and not data:
        say(f"Standard input was silent for {SILENCE_SECONDS} s, and is ignored. To wait, pass -.")
        return b""
    if reader.is_alive():
        say("Waiting for the end of standard input.")
        reader.join()
    if data.strip():
        say(f"{len(data):,} bytes of standard input follow the prompt. </dev/null prevents that.")
    return bytes(data)


def _text(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise ConfigError(f"The prompt is over {MAX_BYTES >> 20} MiB.")
    return data.decode("utf-8-sig", errors="replace")
