"""Pasting an image, from the clipboard or by its path. Either way it is attached as an @file."""

import os
import re
import shlex
import tempfile
from contextlib import suppress
from urllib.parse import unquote

from pegboard import Image, PegboardError, Session, find_program

SECONDS = 10
MAX_PASTED = 4096
READERS = {
    "WAYLAND_DISPLAY": ["wl-paste", "--no-newline", "--type", "image"],
    "DISPLAY": ["xclip", "-selection", "clipboard", "-target", "image/png", "-out"],
    "TERM_PROGRAM": ["osascript", "-e", "the clipboard as «class PNGf»"],
}

_IMAGE = re.compile(r'(?i)[^"\n\0]+\.(png|jpe?g|gif|webp)')
_APPLESCRIPT_DATA = re.compile("«data PNGf((?:[0-9A-F]{2})+)»\\s*".encode())


def mention(path: str) -> str:
    return f'@"{path}"' if re.search(r"\s", path) else f"@{path}"


def dropped_images(session: Session, pasted: str) -> list[str]:
    """The paths, if nothing but images was pasted. Terminals quote or escape a dropped file's."""
    if len(pasted) > MAX_PASTED:
        return []
    readings = [[pasted.strip()]]
    with suppress(ValueError):
        readings.append(shlex.split(pasted))
    for words in readings:
        paths = [unquote(w[7:]) if w.startswith("file:///") else w for w in words]
        if all(_IMAGE.fullmatch(p) and os.path.isfile(session.files.resolve(p)) for p in paths):
            return paths
    return []


async def save_clipboard(session: Session) -> str:
    """Put the clipboard's image in the session's temporary folder, and return its path."""
    environ, can_write = session.board.environ, session.limits.policy.can_write
    problem = (
        "The clipboard cannot be read here: that takes a desktop with wl-paste, xclip or "
        "osascript. Paste or drop the image's path instead."
    )
    for variable, (name, *options) in READERS.items():
        program = find_program(name, os.get_exec_path(environ), can_write)
        if not (program and variable in environ):
            continue
        problem, data = "There is no image on the clipboard.", bytearray()
        process = await session.processes.start([program, *options], pipes=True, unconfined=True)
        if await process.communicate(data.extend, SECONDS) != 0:
            continue
        if spelt := _APPLESCRIPT_DATA.fullmatch(data):
            data = bytearray.fromhex(spelt[1].decode())
        if image := Image.from_bytes(bytes(data)):
            suffix = f".{image.media_type.removeprefix('image/')}"
            descriptor, path = tempfile.mkstemp(suffix, "pasted-", session.limits.policy.temp)
            with open(descriptor, "wb") as file:
                file.write(data)
            return path
    raise PegboardError(problem)
