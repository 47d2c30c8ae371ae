"""Running ripgrep, or our stand-in for it, and reading what it finds.

Either is a child process, so that a search can be stopped at any moment.
"""

import asyncio
import os
import re
import sys
from collections.abc import AsyncGenerator
from contextlib import ExitStack, aclosing
from pathlib import Path
from typing import NamedTuple

from pegboard import Session, ToolError, find_program
from pegboard_search._narrowing import narrowing

SECONDS = 60
MAX_COLUMNS = 300

_NUMBERED = re.compile(r"(\d+)([:-])(.*)", re.DOTALL)


class Query(NamedTuple):
    pattern: str
    context: int = 0
    files_only: bool = False


class Hit(NamedTuple):
    """A line, or with the number 0 a whole file."""

    file: str
    line: int = 0
    text: str = ""
    is_context: bool = False


async def scan(
    session: Session, root: Path, names: str | None, query: Query | None
) -> AsyncGenerator[Hit, None]:
    """Yield what matches or, with no query, each file.

    `names` only saves work: the caller still has to check each file against it.
    """
    with ExitStack() as stack:
        if ripgrep := _find_ripgrep(session):
            argv = [ripgrep, *_ripgrep_arguments(root, query)]
            if names:
                argv += stack.enter_context(narrowing(names, session.limits.policy.temp))
        else:
            stand_in = str(Path(__file__).with_name("_walk.py"))
            argv = [sys.executable, "-I", stand_in, str(root), *map(str, query or ())]
        async with aclosing(_lines(session, argv)) as lines:
            async for line in lines:
                file_name, _, hit = line.partition(b"\0")
                found = _NUMBERED.match(hit.decode(errors="replace").removesuffix("\r"))
                if not query or (found and query.files_only):
                    yield Hit(os.fsdecode(file_name))
                elif found:  # Other lines are separators, and remarks about binary files.
                    yield Hit(os.fsdecode(file_name), int(found[1]), found[3], found[2] == "-")


async def _lines(session: Session, argv: list[str]) -> AsyncGenerator[bytes, None]:
    # Neither runs anything from the workspace, so a computer without a sandbox can still search.
    unconfined = bool(await session.limits.gap())
    process = await session.processes.start(argv, pipes=True, unconfined=unconfined)
    assert process.stderr is not None
    complaints = asyncio.create_task(process.stderr.read())
    deadline = asyncio.get_running_loop().time() + SECONDS
    try:
        rest = b""
        while True:
            async with asyncio.timeout_at(deadline):
                data = await process.stdout.read(1 << 16)
            if not data:
                break
            *lines, rest = (rest + data).split(b"\n")
            for line in lines:
                yield line
        if await process.wait() not in (0, 1) and (complaint := (await complaints).strip()):
            raise ToolError(complaint.decode(errors="replace")[-1000:])
    except TimeoutError:
        raise ToolError(f"The search took over {SECONDS} s. Narrow the path or pattern.") from None
    finally:
        process.stop()
        complaints.cancel()


def _find_ripgrep(session: Session) -> str | None:
    """Searching needs no approval, so it never runs a program that the agent could have written."""
    folders = os.get_exec_path(session.board.environ)
    return find_program("rg", folders, session.limits.policy.can_write)


def _ripgrep_arguments(root: Path, query: Query | None) -> list[str]:
    arguments = ["--no-config", "--no-messages", "--hidden", "--glob=!.git"]
    arguments.append("--glob=!*\n*")  # Such a name would be read as two.
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        arguments.append("--no-require-git")
    if query is None:
        return [*arguments, "--files", str(root)]
    arguments += ["--null", "--line-number", "--with-filename", "--no-heading", "--crlf"]
    arguments += [f"--max-columns={MAX_COLUMNS}", "--max-columns-preview"]
    arguments.append("--max-count=1" if query.files_only else f"--context={query.context}")
    return [*arguments, "--regexp", query.pattern, str(root)]
