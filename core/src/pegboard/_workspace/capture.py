"""Output of any size, kept in bounded memory."""

import re
from pathlib import Path
from typing import BinaryIO

from pegboard._types.errors import explain

MAX_LINE = 2000
MAX_SPILL_BYTES = 32 << 20
MAX_SPILL_FILES = 16

_LONG_LINE = re.compile(rf"^(.{{{MAX_LINE // 2}}}).+(.{{{MAX_LINE // 2}}})$", re.MULTILINE)
# Colours and cursor movements; titles and links; and the short codes, as for a character set.
_CODE = re.compile(
    rb"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\a\x1b\n]{0,2048}(?:\a|\x1b\\)|[()][0-~]|[78=>M])"
)
_UNFINISHED_CODE = re.compile(rb"\x1b(?:\[[0-?]{0,64}[ -/]?|\][^\a\x1b\n]{0,2048}\x1b?|[()])?\Z")


class Spills:
    """A session's folder of long outputs. Only the newest few are kept, which bounds its size."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._count = 0

    def create(self) -> BinaryIO:
        self._count += 1
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / f"{self._count - MAX_SPILL_FILES}.txt").unlink(missing_ok=True)
        return (self.folder / f"{self._count}.txt").open("xb", buffering=0)


class Capture:
    """Keeps up to `limit` bytes. Past that it keeps both ends, and the whole in a capped file."""

    def __init__(self, limit: int, spills: Spills) -> None:
        self._limit = limit
        self._spills = spills
        self._unfinished = b""
        self._reset()

    def write(self, data: bytes) -> None:
        """Add a program's output, less its colours and other codes for a terminal."""
        data, self._unfinished = self._unfinished + data, b""
        if code := _UNFINISHED_CODE.search(data):
            data, self._unfinished = data[: code.start()], code[0]
        self._keep(_CODE.sub(b"", data))

    def _keep(self, data: bytes) -> None:
        if self._size <= self._limit < self._size + len(data):
            self._overflow(data)
        self._save(data)
        self._size += len(data)
        self._tail += data[-self._limit :]
        del self._tail[: -self._limit]

    def take(self) -> str:
        """The text written since the last take."""
        if self._size <= self._limit:
            text = self._tail.decode(errors="replace")
        else:
            # A tenth is left for the remark in the middle and for what the tool adds.
            each = self._limit * 9 // 20
            remark = f"[{self._size - 2 * each:,} bytes left out. {self._whereabouts}]"
            text = f"{_clip(self._head[:each])}\n{remark}\n{_clip(self._tail[-each:])}"
        self._close_file()
        self._reset()
        return text

    def _reset(self) -> None:
        self._size = 0
        self._head = b""
        self._tail = bytearray()
        self._file: BinaryIO | None = None
        self._whereabouts = ""

    def _overflow(self, data: bytes) -> None:
        self._head = (bytes(self._tail) + data[: self._limit])[: self._limit]
        try:
            self._file = self._spills.create()
        except OSError as error:
            self._give_up(error)
        else:
            self._whereabouts = f"The whole output is in {self._file.name}"
            self._save(bytes(self._tail))

    def _save(self, data: bytes) -> None:
        if not self._file:
            return
        try:
            room = MAX_SPILL_BYTES - self._file.tell()
            self._file.write(data[:room])
        except OSError as error:
            self._give_up(error)
            return
        if len(data) > room:
            self._whereabouts = f"The first {MAX_SPILL_BYTES >> 20} MiB are in {self._file.name}"
            self._close_file()

    def _give_up(self, error: OSError) -> None:
        self._whereabouts = f"They could not be saved ({explain(error)})."
        self._close_file()

    def _close_file(self) -> None:
        if self._file:
            self._file.close()
            self._file = None


def capped(output: Capture, text: str) -> str:
    """A tool's own text, cut to size. It may quote a file, so its codes stay."""
    output._keep(text.encode(errors="replace"))
    return output.take()


def _clip(data: bytes | bytearray) -> str:
    return _LONG_LINE.sub(r"\1 […] \2", data.decode(errors="replace"))
