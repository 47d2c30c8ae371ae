import io
import itertools
from pathlib import Path
from typing import Annotated

from pegboard import CallContext, Effects, Image, Result, ToolError, tool
from pegboard_files._coverage import Coverage
from pegboard_files._text import as_shown, decode, encode, split_bom

PAGE_LINES = 2000
MAX_LINE = 2000
FOOTER_BYTES = 300


@tool(effects=lambda path, **_: Effects(reads=[path]))
def read(
    context: CallContext,
    path: Path,
    offset: Annotated[int | None, "first line, counted from 1"] = None,
    limit: Annotated[int | None, "number of lines"] = None,
) -> str | Result:
    """Read a text file or image. The number and tab before each line are not part of the file."""
    data, label = context.files.read(path), context.files.label(path)
    coverage = context.session.state(Coverage)
    if image := Image.from_bytes(data):
        coverage.note(context, path, data, [range(len(data))], "")
        context.files.mark_seen(path, data)
        return Result(f"[{label} is an image.]", images=(image,))
    bom, body = split_bom(data, label)
    total = body.count(b"\n") + (not body.endswith(b"\n")) if body else 0
    first = offset or 1
    if first < 0 or (limit is not None and limit < 1):
        raise ToolError("offset and limit cannot be less than 1.")
    if first > max(total, 1):
        raise ToolError(f"{label} has only {total} lines, so offset cannot be {first}.")

    lines = io.BytesIO(data)
    lines.seek(len(bom))
    for _ in itertools.islice(lines, first - 1):
        pass
    room = context.session.output_limit - FOOTER_BYTES
    resume = coverage.first_unread(context, path, data, lines.tell()) if offset else 0
    page, shown = _page(lines, first, min(limit or PAGE_LINES, total), resume, room)
    coverage.note(context, path, data, [range(len(bom)), *shown], "\n".join(page))
    context.files.mark_seen(path, data)
    if (last := first + len(page) - 1) < total:
        page.append(f"[Lines {first}-{last} of {total}. For more, read with offset={last + 1}.]")
    return "\n".join(page) or f"[{label} is empty.]"


def _page(
    lines: io.BytesIO, first: int, count: int, resume: int, room: int
) -> tuple[list[str], list[range]]:
    """The numbered lines that fit in `room` bytes, and the spans of the file that they show.

    If the byte `resume` is inside the first line, that line was cut before and goes on from there.
    """
    page: list[str] = []
    spans: list[range] = []
    width = MAX_LINE
    for number, line in enumerate(itertools.islice(lines, count), first):
        start, lead = lines.tell() - len(line), ""
        if not page and start < resume < lines.tell():
            # A call that asks for the rest of a long line is limited only by the size of a result.
            start, lead, width = resume, "[line continued] ", room
        rest = line[start - lines.tell() :]
        text = decode(rest.removesuffix(b"\n").removesuffix(b"\r"))
        part = text[:width] if page else _fitting(text[:width], room)
        more = len(text) - len(part)
        remark = f" [{more:,} more characters on this line]" if more else ""
        numbered = f"{number}\t{lead}{as_shown(encode(part))}{remark}"
        room -= len(numbered.encode()) + 1
        if room < 0 and page:
            break
        page.append(numbered)
        stop = start + len(encode(part)) if more else lines.tell()
        if spans and spans[-1].stop == start:
            start = spans.pop().start
        spans.append(range(start, stop))
    return page, spans


def _fitting(text: str, room: int) -> str:
    """The start of a text that takes at most `room` bytes as it is shown."""
    return text[: len(as_shown(encode(text)).encode()[:room].decode(errors="ignore"))]
