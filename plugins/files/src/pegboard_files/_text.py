"""Between a file's bytes and the text that a model sees."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE

from pegboard import ToolError


def split_bom(data: bytes, label: str) -> tuple[bytes, bytes]:
    """The byte order mark, which the model never sees, and the rest. Refuses what is not text."""
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise ToolError(f"{label} is UTF-16, and this tool takes UTF-8. Use a command, like iconv.")
    if b"\0" in data[:8192]:
        raise ToolError(f"{label} is a binary file of {len(data):,} bytes. Use a command on it.")
    bom = BOM_UTF8 if data.startswith(BOM_UTF8) else b""
    return bom, data[len(bom) :]


def decode(data: bytes) -> str:
    """Bytes that are not UTF-8 come back unchanged from `encode`."""
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def as_shown(data: bytes) -> str:
    """With U+FFFD for what no request can carry."""
    return data.decode(errors="replace").replace("\0", "\ufffd")


def split_lines(text: str) -> list[str]:
    """With their endings. Unlike `splitlines`, this takes no form feed or lone CR for one."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def ending_near(text: str, position: int = 0) -> str:
    """The ending of the line at a position or, if it has none, of the line before."""
    newline = text.find("\n", position)
    if newline < 0:
        newline = text.rfind("\n")
    return "\r\n" if newline > 0 and text[newline - 1] == "\r" else "\n"
