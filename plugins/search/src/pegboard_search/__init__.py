"""The tools that find files and text. They honour ignore files and what the sandbox hides."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated
from unicodedata import normalize

from pegboard import CallContext, Effects, FileIndex, Session, Tool, ToolError, hookimpl, tool
from pegboard_search import _views
from pegboard_search._habits import from_other_agents
from pegboard_search._scan import Hit, Query, scan

__all__: list[str] = []

MAX_RESULTS = 200
MAX_CONTEXT = 50
MAX_ENTRIES = 500
MAX_INDEXED = 200_000


def _reads(path: Path, **_: object) -> Effects:
    return Effects(reads=[path])


@tool(effects=_reads, adapt=from_other_agents)
async def grep(
    call: CallContext,
    pattern: Annotated[str, "a regular expression; (?i) ignores case"],
    path: Path = Path(),
    glob: Annotated[str | None, "only files such as *.py"] = None,
    context: Annotated[int, "lines around each match"] = 0,
    files_only: bool = False,
) -> str:
    """Search the contents of files."""
    if not pattern:
        raise ToolError("pattern is empty.")
    if not 0 <= context <= MAX_CONTEXT:
        raise ToolError(f"context is from 0 to {MAX_CONTEXT} lines. For more, read the file.")
    pattern = pattern.replace("\b", r"\b")  # In JSON, a lone backslash made it a backspace.
    query = Query(pattern, 0 if files_only else context, files_only)
    return await _search(call, path, glob, query) or _views.NO_MATCHES


@tool(effects=_reads)
async def glob(context: CallContext, pattern: str, path: Path = Path()) -> str:
    """Find files by name, such as *.py or src/**/*.{ts,tsx}."""
    return await _search(context, path, pattern or "*", None) or _views.NO_FILES


@tool(effects=_reads)
def ls(context: CallContext, path: Path = Path()) -> str:
    """List a folder."""
    from pegboard_search._walk import listing, rules_for

    if not path.is_dir():
        raise ToolError(f"{context.files.label(path)} is not a folder.")
    kept: list[str] = []
    ignored: list[str] = []
    for entry, is_ignored in listing(str(path), rules_for(path)):
        if entry.name == ".pegboard" and _is_empty_folder(entry.path):
            continue  # This is a running sandbox's placeholder, and no folder of the user's.
        name = entry.name + ("/" if os.path.isdir(entry) else "")  # `is_dir` raises on a bad link.
        (ignored if is_ignored else kept).append(name)
    lines = kept[:MAX_ENTRIES]
    if len(kept) > MAX_ENTRIES:
        lines.append(f"[{len(kept) - MAX_ENTRIES} more. Use glob to narrow it down.]")
    if ignored:
        lines.append(f"[Ignored: {', '.join(ignored[:20])}{', …' if len(ignored) > 20 else ''}]")
    return "\n".join(lines) or "The folder is empty."


@hookimpl
def pegboard_tools(session: Session) -> list[Tool]:
    title = partial(_views.title, session.cwd)
    return [
        replace(grep, title=title, show=_views.show_found),
        replace(glob, title=title, show=_views.show_found),
        replace(ls, title=title, show=_views.show_listing),
    ]


class _Index:
    async def list_files(self, session: Session) -> list[str]:
        names: list[str] = []
        prefix = os.path.join(session.cwd, "")
        with suppress(ToolError):
            async with aclosing(scan(session, session.cwd, None, None)) as hits:
                async for hit in hits:
                    names.append(hit.file.removeprefix(prefix))
                    if len(names) == MAX_INDEXED:
                        break
        return names


@hookimpl
def pegboard_services() -> list[FileIndex]:
    return [_Index()]


async def _search(context: CallContext, root: Path, names: str | None, query: Query | None) -> str:
    if not root.exists():
        raise ToolError(f"{context.files.label(root)} does not exist.")
    if not (root.is_dir() or root.is_file()):
        raise ToolError(f"{context.files.label(root)} is not a folder or a regular file.")
    prefix = os.path.join(root if root.is_dir() else root.parent, "")
    names = names and normalize("NFC", names.removeprefix(prefix).removeprefix("./"))
    fits = _matcher(prefix, names)
    found: set[Hit] = set()  # A sandbox may show one file in two places.
    matches = 0
    async with aclosing(scan(context.session, root, names, query)) as hits:
        async for hit in hits:
            if fits(hit.file) and context.session.limits.can_read(Path(hit.file)):
                labelled = hit._replace(file=context.files.label(hit.file))
                if labelled not in found and not hit.is_context:
                    matches += 1
                if matches > MAX_RESULTS:
                    break
                found.add(labelled)
    lines = list(_as_grep_prints(sorted(found), in_groups=bool(query and query.context)))
    if matches > MAX_RESULTS:
        lines.append(f"[These are {MAX_RESULTS} of more. Narrow the search.]")
    return "\n".join(lines)


def _as_grep_prints(hits: list[Hit], in_groups: bool) -> Iterator[str]:
    for last, hit in zip([None, *hits], hits, strict=False):
        if in_groups and last and (last.file, last.line + 1) != (hit.file, hit.line):
            yield "--"
        mark = "-" if hit.is_context else ":"
        yield f"{hit.file}{mark}{hit.line}{mark}{hit.text}" if hit.line else hit.file


def _is_empty_folder(path: str) -> bool:
    return os.path.isdir(path) and os.access(path, os.R_OK) and not os.listdir(path)


def _matcher(prefix: str, names: str | None) -> Callable[[str], bool]:
    if not names:
        return lambda _: True
    from wcmatch import glob as globs

    if os.path.isabs(names) or names.startswith(("../", "~")):
        raise ToolError("Give the folder as path, and a pattern that is relative to it.")
    flags = globs.GLOBSTAR | globs.BRACE | globs.MATCHBASE | globs.DOTGLOB
    # Brackets may be a set of characters or, as in app/[slug], a part of the name.
    readings = {names, re.sub(r"(?<!\\)[][]", r"\\\g<0>", names)}
    compiled = globs.compile(sorted(readings), flags=flags | globs.NEGATE | globs.NEGATEALL)
    return lambda name: compiled.match(normalize("NFC", name.removeprefix(prefix)))
