"""The prompt: an argument, piped text, or the one followed by the other."""

import os
import stat
import sys
import threading
from contextlib import suppress

from pegboard import ConfigError
from pegboard_exec._pipeline import is_in_pipeline
from pegboard_exec._text import say

MAX_BYTES = 16 << 20
QUIET_SECONDS = 1
"""How long input is waited for before the user is told of that."""
SILENCE_SECONDS = 3
IGNORED = (
    f"Standard input was silent for {SILENCE_SECONDS} s, and is ignored. "
    'To wait for it, put - after the prompt: pegboard exec "PROMPT" -'
)


def read_prompt(words: list[str]) -> str:
    """A - among the words stands for standard input, however long that takes."""
    typed = [word for word in words if word != "-"]
    if len(typed) > 1:
        raise ConfigError("The prompt is one argument. Put it in quotes.")
    if sys.stdin is None or (sys.stdin.isatty() and "-" not in words):
        piped = ""
    elif "-" in words or not typed:
        piped = _text(sys.stdin.buffer.read(MAX_BYTES + 1))
    else:
        piped = _text(_piped_if_any())
    prompt = typed[0] if typed else piped
    if typed and piped.strip():
        prompt += f"\n\n<stdin>\n{piped.rstrip()}\n</stdin>"
    if not prompt.strip():
        raise ConfigError("There is no prompt. Give it as an argument or on standard input.")
    return prompt


def _piped_if_any() -> bytes:
    """Many callers leave standard input open and never write, so only a pipeline may be silent."""
    if stat.S_ISCHR(os.fstat(0).st_mode):  # such as /dev/null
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
    reader.join(QUIET_SECONDS)
    if reader.is_alive() and not data and not is_in_pipeline():
        reader.join(SILENCE_SECONDS - QUIET_SECONDS)
        if reader.is_alive() and not data:
            say(IGNORED)
            return b""
    if reader.is_alive():
        say("Waiting for the end of standard input.")
        reader.join()
    if data.strip():
        say(f"{len(data):,} bytes of standard input follow the prompt.")
    return bytes(data)


def _text(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise ConfigError(f"The prompt is over {MAX_BYTES >> 20} MiB.")
    return data.decode("utf-8-sig", errors="replace")
