"""A memory that lasts. The embedding code loads only once there is something to search."""

from argparse import ArgumentParser, Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from pegboard import (
    Board,
    Command,
    Entry,
    Event,
    Message,
    Note,
    Notice,
    PromptLayer,
    Session,
    Subcommand,
    Tool,
    TurnEnded,
    call_blocking,
    hookimpl,
)
from pegboard_memory._episodes import Episodes
from pegboard_memory._memory import as_lines, memory_of
from pegboard_memory._settings import Settings
from pegboard_memory._tools import TOOLS

__all__: list[str] = []

MIN_COVERAGE = 0.3
HELP = "list, show, search, add, edit, forget, clear, export, download or index"


@dataclass
class _Told:
    in_prompt: str | None = None
    """Core memory as it was at first. Later changes are notes, so that the prefix holds."""
    core: str | None = None
    caveat: str = ""


@hookimpl
@asynccontextmanager
async def pegboard_session(session: Session) -> AsyncIterator[None]:
    if session.parent:
        yield
        return
    memory = memory_of(session)
    memory.open(session)
    try:
        yield
    finally:
        await session.state(Episodes).wait_until_saved()
        await call_blocking(memory.close)


@hookimpl
def pegboard_prompt_layers(session: Session) -> list[PromptLayer]:
    told = session.state(_Told)
    if told.in_prompt is None:
        told.in_prompt = told.core = _core(session)
    return [PromptLayer("memory", told.in_prompt, order=80)]


@hookimpl
async def pegboard_before_turn(session: Session, message: Message) -> str | None:
    told, memory = session.state(_Told), memory_of(session)
    if told.core not in (None, core := _core(session)):
        told.core = core
        session.log.append(Note(f"Core memory has changed. {core or 'It is empty.'}", "memory"))
    wanted = memory.settings.recall
    if session.parent or not (wanted and any(s.last_chunk for s in memory.shelves.values())):
        return None
    from pegboard_memory._search import CANDIDATES, index_of

    index = index_of(session)
    hits = await index.search(session, message.text, CANDIDATES)
    if index.caveat not in ("", told.caveat) and memory.settings.model:
        told.caveat = index.caveat
        session.emit(Notice(index.caveat))
    known = "\n".join(each.text for each in session.messages if each.role == "user")
    relevant = [
        hit.item
        for hit in hits
        if hit.item.tier != "core" and hit.item.source != session.id
        if hit.similarity >= memory.settings.min_similarity or hit.coverage >= MIN_COVERAGE
    ]
    new = [item for item in relevant[:wanted] if as_lines([item]) not in known]
    return f"{_heading('recalled.md')}\n{as_lines(new)}" if new else None


@hookimpl
def pegboard_event(session: Session, event: Event) -> None:
    match event:
        case Entry(data=TurnEnded("done") as ended) if not session.parent:
            if memory_of(session).settings.episodes:
                session.state(Episodes).record(session, ended)


@hookimpl
def pegboard_tools(session: Session) -> list[Tool]:
    return list(TOOLS)


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    async def run(line: str) -> str:
        from pegboard_memory._manage import from_prompt

        return await from_prompt(session, line)

    return [Command("memory", HELP, run)]


@hookimpl
def pegboard_cli() -> list[Subcommand]:
    def arguments(parser: ArgumentParser) -> None:
        parser.add_argument("verb", nargs="?", default="list", metavar="COMMAND", help=HELP)
        parser.add_argument("words", nargs="*", metavar="TEXT", help="an id, a text, or both")
        parser.add_argument("--core", action="store_true", help="always in the prompt")
        parser.add_argument("--user", action="store_true", help="for every project")
        parser.add_argument("--file", action="store_true", help="the text is a file's name")
        parser.add_argument("--json", action="store_true", help="print a JSON list")

    async def run(board: Board, given: Namespace) -> None:
        from pegboard_memory._manage import from_command_line

        await from_command_line(board, given)

    return [Subcommand("memory", "see and change what is remembered", run, arguments)]


@hookimpl
def pegboard_settings() -> type:
    return Settings


def _core(session: Session) -> str:
    facts = memory_of(session).items("core")
    return f"{_heading('core.md')}\n{as_lines(facts)}" if facts else ""


def _heading(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8").strip()
