"""`write` and `edit`. Each works out the new bytes first, so an approval shows the real diff."""

from pathlib import Path
from typing import Annotated

from pegboard import CallContext, Effects, tool
from pegboard_files._coverage import Coverage, Origin, require_legible
from pegboard_files._text import decode, encode, split_bom


def _writes(path: Path, **_: object) -> Effects:
    return Effects(writes=[path])


def _reads_and_writes(path: Path, **_: object) -> Effects:
    """An edit needs no `read` first, and one that does not fit quotes the nearest lines."""
    return Effects(reads=[path], writes=[path])


def _written(context: CallContext, path: Path, content: str) -> bytes:
    from pegboard_files._replace import with_endings

    label = context.files.label(path)
    before = context.files.read_to_change(path)
    if not before:
        return encode(content)
    bom, body = split_bom(before, label)
    require_legible(label, body)
    context.session.state(Coverage).require_whole(context, path, before)
    old = decode(body)
    return bom + encode(with_endings(content.removeprefix("\ufeff"), old))


def _edited(
    context: CallContext, path: Path, old_string: str, new_string: str, replace_all: bool
) -> tuple[bytes, int]:
    from pegboard_files._cells import changed
    from pegboard_files._replace import replace

    before = context.files.read(path)
    bom, body = split_bom(before, context.files.label(path))
    count = 0

    def change(text: str) -> str:
        nonlocal count
        # An exact, unique match proves that the model knows the text, however it came to see it.
        plain, old = (each.replace("\r\n", "\n") for each in (text, old_string))
        if not (old.strip() and plain.count(old) == 1):
            context.files.read_to_change(path)
        text, count = replace(text, old_string, new_string, replace_all)
        return text

    return bom + encode(changed(path, decode(body), change, old_string)), count


def _write_preview(context: CallContext, path: Path, content: str) -> str:
    return context.files.diff(path, _written(context, path, content))


def _edit_preview(
    context: CallContext, path: Path, old_string: str, new_string: str, replace_all: bool
) -> str:
    return context.files.diff(path, _edited(context, path, old_string, new_string, replace_all)[0])


@tool(effects=_writes, preview=_write_preview)
async def write(context: CallContext, path: Path, content: str) -> str:
    """Create a file, or replace all of one that you have read."""
    change = await context.files.write(path, _written(context, path, content))
    context.session.state(Coverage).written(path)
    return f"{'Created' if change.kind == 'add' else 'Replaced'} {context.files.label(path)}."


@tool(effects=_reads_and_writes, preview=_edit_preview)
async def edit(
    context: CallContext,
    path: Path,
    old_string: Annotated[str, "exact text from the file, enough to be unique"],
    new_string: str,
    replace_all: bool = False,
) -> str:
    """Replace old_string with new_string in a file."""
    data, count = _edited(context, path, old_string, new_string, replace_all)
    origin = Origin(path, context.files.read(path))
    context.session.state(Coverage).admit_unread(context, origin)
    await context.files.write(path, data)
    context.session.state(Coverage).edited({path: (origin, data)})
    return f"Edited {context.files.label(path)}{f' in {count} places' if count > 1 else ''}."
