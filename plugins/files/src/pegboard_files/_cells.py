"""What the file tools do with a notebook. One that is not valid is plain text to them."""

import binascii
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from pathlib import Path

from pegboard import Image, Json, PegboardError, ToolError, printable
from pegboard_files._notebook import HEADING, Notebook, joined

MAX_OUTPUT = 2000
"""Characters of each output."""
MARK = "\U0010ffff"
"""Stands in for a heading. Unicode keeps it out of all text."""
STALE = "[stale output, from before the cell was changed]"
HOW_TO_EDIT = (
    "[Edit cells as shown, without outputs. A new line [code cell] or [markdown cell] adds one; "
    "removing a heading with its source deletes one.]"
)


def changed(path: Path, text: str, change: Callable[[str], str], sought: str = "") -> str:
    """A file's text after a change to what `read` shows of it.

    In a notebook, a change of a text `sought` that is in some cell touches nothing but sources.
    Any other may change headings too and, failing that, the JSON, as for the metadata.
    """
    if path.suffix != ".ipynb":
        return change(text)
    try:
        notebook = Notebook(text)
    except ValueError:
        return change(text)
    if sought and any(sought in joined(cell["source"]) for cell in notebook.cells.values()):
        return notebook.with_sources(_between_headings(notebook.sources, change))
    try:
        sources = change(notebook.sources)
    except ToolError:
        with suppress(ToolError, ValueError):
            after = Notebook(changed_text := change(text))
            # Text that was copied from an output is a mistake.
            if _outputs(after) == _outputs(notebook):
                return changed_text
        raise
    return notebook.with_sources(sources)


def _between_headings(sources: str, change: Callable[[str], str]) -> str:
    """Replacing every `df` or `code` must not reach the heading [code cell 3df9]."""
    headings = [found[0] for found in HEADING.finditer(sources)]
    _, *cells = change(HEADING.sub(f"{MARK}\n", sources)).split(MARK)
    bodies = (cell.removeprefix("\n") for cell in cells)
    return "".join(f"{heading}{body}\n" for heading, body in zip(headings, bodies, strict=True))


def _outputs(notebook: Notebook) -> list[object]:
    return [cell["outputs"] for cell in notebook.cells.values() if cell.get("outputs")]


def shown_lines(notebook: Notebook, stale: Container[str]) -> tuple[list[str], dict[int, Image]]:
    """The lines of the cells with their outputs, and the image that a line stands for."""
    lines: list[str] = []
    images: dict[int, Image] = {}
    for name, cell in notebook.cells.items():
        lines += notebook.cell_text(name).split("\n")[:-1]
        heading = STALE if name in stale else "[output]"
        for text, image in _results(cell):
            lines += [heading, *(f"| {line}" for line in _clipped(text).split("\n"))]
            if image:
                images[len(lines)] = image
    return lines, images


def _clipped(output: str) -> str:
    text, half = printable(output).rstrip(), MAX_OUTPUT // 2
    if (left := len(text) - MAX_OUTPUT) <= 0:
        return text
    return f"{text[:half]}\n[{left:,} characters left out]\n{text[-half:]}"


def _results(cell: Json) -> Iterator[tuple[str, Image | None]]:
    try:
        for output in cell.get("outputs", ()):
            if output["output_type"] == "stream":
                yield joined(output["text"]), None
            elif output["output_type"] == "error":
                yield "\n".join(output["traceback"]) or "{ename}: {evalue}".format(**output), None
            else:
                yield _display(output["data"])
    except (AttributeError, KeyError, TypeError, ValueError, PegboardError):
        yield "[The rest of this cell's output is damaged or too large.]", None


def _display(forms: Json) -> tuple[str, Image | None]:
    text = joined(forms.get("text/markdown") or forms.get("text/plain", ""))
    others = [f"[{kind}]" for kind in forms if kind not in ("text/markdown", "text/plain")]
    picture = joined(forms.get("image/png") or forms.get("image/jpeg", ""))
    return " ".join(filter(None, [text, *others])), Image.from_bytes(binascii.a2b_base64(picture))
