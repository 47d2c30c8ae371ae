"""Pasting an image, from the clipboard or by its path. Either way it is attached as an @file."""

import asyncio
import os
import re
import shlex
import subprocess
import tempfile
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from pegboard import Board, Image, JoinedSession, PegboardError, Session, find_program

SECONDS = 10
MAX_PASTED = 4096
MAX_FILE_BYTES = 32 << 20
READERS = {
    "WAYLAND_DISPLAY": ["wl-paste", "--no-newline", "--type", "image"],
    "DISPLAY": ["xclip", "-selection", "clipboard", "-target", "image/png", "-out"],
    "TERM_PROGRAM": ["osascript", "-e", "the clipboard as «class PNGf»"],
}

_IMAGE = re.compile(r'(?i)[^"\n\0]+\.(png|jpe?g|gif|webp)')
_APPLESCRIPT_DATA = re.compile("«data PNGf((?:[0-9A-F]{2})+)»\\s*".encode())


def mention(path: str) -> str:
    return f'@"{path}"' if re.search(r"\s", path) else f"@{path}"


class Images(ABC):
    """Gets an image to where the session can read it."""

    def __init__(self, board: Board) -> None:
        self._board = board

    def dropped(self, pasted: str) -> list[str]:
        """The paths, if only images were pasted. Terminals quote or escape a dropped file's."""
        if len(pasted) > MAX_PASTED:
            return []
        readings = [[pasted.strip()]]
        with suppress(ValueError):
            readings.append(shlex.split(pasted))
        for words in readings:
            paths = [unquote(w[7:]) if w.startswith("file:///") else w for w in words]
            if all(_IMAGE.fullmatch(path) and self._exists(path) for path in paths):
                return paths
        return []

    async def from_clipboard(self) -> str:
        """Put the clipboard's image in the session's temporary folder, and return its path."""
        environ = self._board.environ
        problem = (
            "The clipboard cannot be read here: that takes a desktop with wl-paste, xclip or "
            "osascript. Paste or drop the image's path instead."
        )
        for variable, (name, *options) in READERS.items():
            program = find_program(name, os.get_exec_path(environ), self._is_suspect)
            if not (program and variable in environ):
                continue
            problem = "There is no image on the clipboard."
            data = await self._output_of([program, *options])
            if spelt := _APPLESCRIPT_DATA.fullmatch(data):
                data = bytes.fromhex(spelt[1].decode())
            if image := Image.from_bytes(data):
                return await self._store(data, f".{image.media_type.removeprefix('image/')}")
        raise PegboardError(problem)

    @abstractmethod
    def _exists(self, path: str) -> bool: ...

    @abstractmethod
    def _is_suspect(self, program: Path) -> bool:
        """Whether an agent could have written it."""

    @abstractmethod
    async def _output_of(self, argv: list[str]) -> bytes:
        """Empty if it fails."""

    @abstractmethod
    async def _store(self, data: bytes, suffix: str) -> str: ...


class LocalImages(Images):
    def __init__(self, session: Session) -> None:
        super().__init__(session.board)
        self._session = session

    def _exists(self, path: str) -> bool:
        return os.path.isfile(self._session.files.resolve(path))

    def _is_suspect(self, program: Path) -> bool:
        return self._session.limits.policy.can_write(program)

    async def _output_of(self, argv: list[str]) -> bytes:
        data = bytearray()
        process = await self._session.processes.start(argv, pipes=True, unconfined=True)
        return bytes(data) if await process.communicate(data.extend, SECONDS) == 0 else b""

    async def _store(self, data: bytes, suffix: str) -> str:
        descriptor, path = tempfile.mkstemp(suffix, "pasted-", self._session.limits.policy.temp)
        with open(descriptor, "wb") as file:
            file.write(data)
        return path


class JoinedImages(Images):
    """The session may be on another computer, so each image is sent to it."""

    def __init__(self, board: Board, joined: JoinedSession) -> None:
        super().__init__(board)
        self._joined = joined

    async def from_file(self, path: str) -> str:
        try:
            with open(path, "rb") as file:
                data = file.read(MAX_FILE_BYTES)
        except OSError as error:
            raise PegboardError(f"{path}: {error.strerror}.") from error
        if not Image.from_bytes(data):
            raise PegboardError(f"{path} is not a PNG, JPEG, GIF or WebP image.")
        return await self._store(data, Path(path).suffix)

    def _exists(self, path: str) -> bool:
        return os.path.isabs(path) and os.path.isfile(path)  # A relative one is the session's.

    def _is_suspect(self, program: Path) -> bool:
        return program.is_relative_to(self._board.project)

    async def _output_of(self, argv: list[str]) -> bytes:
        with suppress(subprocess.SubprocessError, OSError):
            return await asyncio.to_thread(_run, argv)
        return b""

    async def _store(self, data: bytes, suffix: str) -> str:
        return await self._joined.upload(data, suffix)


def _run(argv: list[str]) -> bytes:
    nothing = subprocess.DEVNULL
    return subprocess.check_output(argv, stdin=nothing, stderr=nothing, timeout=SECONDS)
