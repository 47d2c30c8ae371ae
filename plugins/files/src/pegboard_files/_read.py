import io
import itertools
from pathlib import Path
from typing import Annotated

from pegboard import CallContext, Effects, Image, Result, ToolError, tool
from pegboard_files._coverage import Coverage
from pegboard_files._text import split_bom

PAGE_LINES = 2000
MAX_LINE = 2000
FOOTER_BYTES = 200


@tool(effects=lambda path, **_: Effects(reads=[path]))
def read(
    context: CallContext,
    path: Path,
    offset: Annotated[int | None, "first line, counted from 1"] = None,
    limit: Annotated[int | None, "number of lines"] = None,
) -> str | Result:
    """Read a text file or image. The number and tab before each line are not part of the file."""
    data, label = context.files.read(path), context.files.label(path)
    if image := Image.from_bytes(data):
        context.files.mark_seen(path, data)
        return Result(f"[{label} is an image.]", images=(image,))
    _, body = split_bom(data, label)
    total = body.count(b"\n") + (not body.endswith(b"\n")) if body else 0
    first = offset or 1
    if first < 0 or (limit is not None and limit < 1):
        raise ToolError("offset and limit cannot be less than 1.")
    if first > max(total, 1):
        raise ToolError(f"{label} has only {total} lines, so offset cannot be {first}.")

    page: list[str] = []
    room = context.session.output_limit - FOOTER_BYTES
    lines = itertools.islice(enumerate(io.BytesIO(body), 1), first - 1, None)
    for number, line in itertools.islice(lines, min(limit or PAGE_LINES, total)):
        shown = f"{number}\t{_shortened(line)}"
        room -= len(shown.encode()) + 1
        if room < 0 and page:
            break
        page.append(shown)

    last = first + len(page) - 1
    context.session.state(Coverage).note(context, path, first, last, total)
    context.files.mark_seen(path, data)
    if last < total:
        page.append(f"[Lines {first}-{last} of {total}. For more, read with offset={last + 1}.]")
    return "\n".join(page) or f"[{label} is empty.]"


def _shortened(line: bytes) -> str:
    text = line.removesuffix(b"\n").removesuffix(b"\r").decode(errors="replace")
    if len(text) <= MAX_LINE:
        return text
    return f"{text[:MAX_LINE]} [{len(text) - MAX_LINE:,} more characters on this line]"
