import io
import itertools
import re
from pathlib import Path
from typing import Annotated

from pegboard import CallContext, Effects, Image, Json, Result, ToolError, tool
from pegboard_files._cells import HOW_TO_EDIT, shown_lines
from pegboard_files._coverage import Coverage
from pegboard_files._notebook import Notebook
from pegboard_files._stale import Outputs
from pegboard_files._text import as_shown, decode, encode, split_bom

PAGE_LINES = 2000
MAX_LINE = 2000
MAX_IMAGES = 4
FOOTER_BYTES = 400


def _adapt(arguments: Json) -> Json:
    """Claude Code's name for a part of a PDF."""
    if pages := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", str(arguments.get("pages"))):
        del arguments["pages"]
        first, last = int(pages[1]), int(pages[2] or pages[1])
        return {"offset": first, "limit": last - first + 1} | arguments
    return arguments


@tool(effects=lambda path, **_: Effects(reads=[path]), adapt=_adapt)
def read(
    context: CallContext,
    path: Path,
    offset: Annotated[int | None, "first line or PDF page, from 1"] = None,
    limit: Annotated[int | None, "number of lines or pages"] = None,
) -> str | Result:
    """Read text, an image, a PDF or a notebook. Line numbers and their tabs are not in the file."""
    data, label = context.files.read(path), context.files.label(path)
    coverage = context.session.state(Coverage)
    if image := Image.from_bytes(data):
        coverage.note(context, path, data, [range(len(data))], "")
        context.files.mark_seen(path, data)
        return Result(f"[{label} is an image.]", images=(image,))
    first, room = offset or 1, context.session.output_limit - FOOTER_BYTES
    if first < 0 or (limit is not None and limit < 1):
        raise ToolError("offset and limit cannot be less than 1.")
    if data.startswith(b"%PDF-") or (path.suffix.lower() == ".pdf" and b"%PDF-" in data[:1024]):
        from pegboard_files._pdf import pages_of

        return pages_of(data, label, first, limit, room)
    bom, body = split_bom(data, label)
    remarks = []
    if path.suffix == ".ipynb" and body:
        try:
            notebook = Notebook(decode(body))
            stale = context.session.state(Outputs).stale_cells(path, notebook)
            result = _read_cells(notebook, stale, label, first, limit, room)
        except ValueError as error:
            remarks.append(f"[Shown as text and not as cells, because {error}.]")
        else:
            coverage.note(context, path, data, [], result.text)
            context.files.mark_seen(path, data)
            return result
    total = body.count(b"\n") + (not body.endswith(b"\n")) if body else 0
    _check_offset(label, first, total)

    lines = io.BytesIO(data)
    lines.seek(len(bom))
    for _ in itertools.islice(lines, first - 1):
        pass
    resume = coverage.first_unread(context, path, data, lines.tell()) if offset else 0
    page, shown = _page(lines, first, min(limit or PAGE_LINES, total), resume, room)
    coverage.note(context, path, data, [range(len(bom)), *shown], "\n".join(page))
    context.files.mark_seen(path, data)
    return "\n".join([*page, *_more(first, page, total), *remarks]) or f"[{label} is empty.]"


def _read_cells(
    notebook: Notebook, stale: set[str], label: str, first: int, limit: int | None, room: int
) -> Result:
    lines, images = shown_lines(notebook, stale)
    _check_offset(label, first, len(lines))
    rest = io.BytesIO("".join(f"{line}\n" for line in lines[first - 1 :]).encode(errors="replace"))
    # A page ends before the image that would be one too many.
    pictured = [number for number in images if number >= first]
    count = min([limit or PAGE_LINES, *(number - first for number in pictured[MAX_IMAGES:])])
    page, _ = _page(rest, first, count, 0, room)
    return Result(
        "\n".join([*page, *_more(first, page, len(lines)), HOW_TO_EDIT]),
        images=tuple(images[number] for number in pictured if number < first + len(page)),
    )


def _check_offset(label: str, first: int, total: int) -> None:
    if first > max(total, 1):
        raise ToolError(f"{label} has only {total} lines, so offset cannot be {first}.")


def _more(first: int, page: list[str], total: int) -> list[str]:
    if (last := first + len(page) - 1) >= total:
        return []
    return [f"[Lines {first}-{last} of {total}. For more, read with offset={last + 1}.]"]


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
