"""A job's terminal: typing on it, and telling when its program waits for input."""

import asyncio
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from pegboard import Process

# No history files, which the sandbox would refuse, and nothing that redraws the screen.
PLAIN_PROGRAMS = {
    "HISTFILE": "",
    "NODE_REPL_HISTORY": "",
    "PYTHON_BASIC_REPL": "1",
    "npm_config_progress": "false",
}

POLL_SECONDS = 0.02
TIOCGPTPEER = 0x5441  # Opens the program's end of a terminal, whichever sandbox that is in.
TIOCGSID = 0x5429  # Gives the session that a terminal belongs to.


class Sign(Enum):
    """That a program waits for input. The value is how many seconds of silence confirm it."""

    READS = 0.03
    EDITS_A_LINE = 0.15
    """It takes each key as it comes, and has left the cursor after a prompt."""
    WEAK = 3.0
    """Only one of those two."""


class _Member(NamedTuple):
    """A process that belongs to the terminal."""

    folder: Path
    is_working: bool
    in_foreground: bool


class Terminal:
    def __init__(self, process: Process) -> None:
        assert process.stdin
        self._keyboard = process.stdin
        self._last_activity = time.monotonic()
        self._shows_prompt = False

    def hear(self, output: bytes) -> None:
        self._last_activity = time.monotonic()
        self._shows_prompt = not output.endswith((b"\n", b"\r"))

    def type(self, keys: str) -> None:
        self._last_activity, self._shows_prompt = time.monotonic(), False
        self._keyboard.write(keys.encode(errors="replace"))

    async def wait_for_prompt(
        self, ended: asyncio.Task[int | None], seconds: float, guess: bool
    ) -> Sign | None:
        """None if the program ends first, or is busy after `seconds`. `guess` takes a weak sign."""
        deadline = time.monotonic() + seconds
        while not (await asyncio.wait([ended], timeout=self._pause))[0]:
            sign = self._sign()
            if sign and (guess or sign is not Sign.WEAK) and self._has_settled(sign):
                return sign
            if time.monotonic() > deadline:
                break
        return None

    def programs(self) -> Iterator[list[str]]:
        """The arguments of each program that runs on it. Only Linux tells."""
        for member in self._members():
            with suppress(OSError):
                yield os.fsdecode((member.folder / "cmdline").read_bytes()).split("\0")[:-1]

    @property
    def _descriptor(self) -> int:
        if self._keyboard.is_closing():
            raise OSError("The program has ended.")
        return int(self._keyboard.get_extra_info("pipe").fileno())

    @property
    def _silence(self) -> float:
        return time.monotonic() - self._last_activity

    @property
    def _pause(self) -> float:
        return min(POLL_SECONDS + self._silence / 10, 0.5)

    def _sign(self) -> Sign | None:
        import termios

        try:
            has_unread_input, is_being_read = self._probe()
            takes_keys = not termios.tcgetattr(self._descriptor)[3] & termios.ICANON
        except (OSError, termios.error):
            return None
        if has_unread_input:
            return None
        if is_being_read:
            return Sign.READS
        if takes_keys and self._shows_prompt:
            return Sign.EDITS_A_LINE
        return Sign.WEAK if takes_keys or self._shows_prompt else None

    def _has_settled(self, sign: Sign) -> bool:
        if self._silence < sign.value:
            return False
        if sign is Sign.READS and self._silence > Sign.WEAK.value:
            return True  # Whatever else is at work.
        return not any(each.is_working and each.in_foreground for each in self._members())

    def _probe(self) -> tuple[bool, bool]:
        """Whether input lies unread, and whether a program is blocked in reading."""
        if sys.platform != "linux":
            return False, False
        import fcntl
        import select

        flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | os.O_CLOEXEC
        theirs = fcntl.ioctl(self._descriptor, TIOCGPTPEER, flags)
        try:
            (readable := select.poll()).register(theirs, select.POLLIN)
            if readable.poll(0):
                return True, False
            # Linux lets one reader in at a time, so a read of no bytes fails while another waits.
            os.read(theirs, 0)
        except BlockingIOError:
            return False, True
        finally:
            os.close(theirs)
        return False, False

    def _members(self) -> list[_Member]:
        if sys.platform != "linux":
            return []
        import fcntl

        members = []
        with suppress(OSError):
            answer = fcntl.ioctl(self._descriptor, TIOCGSID, bytes(4))
            leader = int.from_bytes(answer, sys.byteorder)
            for folder in Path("/proc").glob("[0-9]*"):
                with suppress(OSError):
                    facts = (folder / "stat").read_bytes().rpartition(b")")[2].split()
                    state, _, group, session, _, foreground = facts[:6]
                    if int(session) == leader:
                        members.append(_Member(folder, state in b"RD", group == foreground))
        return members


def as_displayed(output: str) -> str:
    """Plain lines. Of one that was drawn several times, as a progress bar is, the last stays."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))
    return "\n".join(map(_backspaced, lines)).replace("\a", "")


def _backspaced(line: str) -> str:
    """A backspace only moves back. What follows it is written over what was there."""
    first, *others = line.split("\b")
    cells, column = list(first), len(first)
    for text in others:
        column = max(column - 1, 0)
        cells[column : column + len(text)] = text
        column += len(text)
    return "".join(cells)
