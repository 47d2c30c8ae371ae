"""The text of a PDF, a few pages at a time."""

import io
import logging
import time

from pypdf import PageObject, PdfReader
from pypdf.errors import FileNotDecryptedError

from pegboard import ToolError

MAX_PAGES = 50
MAX_SECONDS = 30
MAX_PAGE_BYTES = 8 << 20
"""Of drawing instructions, unpacked. A page of text has a hundredth of that."""

# It logs each flaw that it reads past, which Python would print over the user's screen.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def pages_of(data: bytes, label: str, first: int, count: int | None, room: int) -> str:
    """As many pages from `first` as fit in `room` bytes, and at least one."""
    deadline = time.monotonic() + MAX_SECONDS
    try:
        pages = PdfReader(io.BytesIO(data)).pages
        total = len(pages)
    except FileNotDecryptedError:
        raise ToolError(f"{label} is a PDF that needs a password.") from None
    except Exception as error:  # A damaged file fails in many ways.
        raise ToolError(f"{label} is a PDF that cannot be read: {error}") from error
    if first > total:
        raise ToolError(f"{label} has only {total} pages, so offset cannot be {first}.")

    shown: list[str] = []
    for number in range(first, min(first + min(count or MAX_PAGES, MAX_PAGES), total + 1)):
        text = f"[Page {number}]\n{_text(pages[number - 1], deadline)}"
        room -= len(text.encode(errors="replace")) + 1
        if shown and (room < 0 or time.monotonic() > deadline):
            break
        shown.append(text)
    if (last := first + len(shown) - 1) < total:
        shown.append(f"[Pages {first}-{last} of {total}. For more, read with offset={last + 1}.]")
    return "\n".join(shown)


def _text(page: PageObject, deadline: float) -> str:
    def keep_time(*_: object) -> None:
        if time.monotonic() > deadline:
            raise ToolError(f"it takes over {MAX_SECONDS} s")

    try:
        contents = page.get_contents()
        if contents is not None and len(contents.get_data()) > MAX_PAGE_BYTES:
            raise ToolError(f"its drawing is over {MAX_PAGE_BYTES >> 20} MiB")
        text = page.extract_text(visitor_operand_before=keep_time).strip()
    except Exception as error:
        return f"[This page cannot be read: {error}]"
    return text or "[No text. To see a scan or a drawing, make an image of it, as with pdftoppm.]"
