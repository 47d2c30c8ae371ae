"""Slash commands, and the listing that they share with the command line."""

import os
import time
from collections.abc import Iterable
from functools import partial

from pegboard import Catalog, Command, ConfigError, Session, SessionInfo, call_blocking
from pegboard_sessions._other_stores import catalog_of
from pegboard_sessions._side_question import ask_aside
from pegboard_store import export_from
from pegboard_text import dollars

LISTED = 20
SUFFIXES = {".md": "markdown", ".html": "html", ".htm": "html", ".jsonl": "jsonl"}


def commands(session: Session) -> list[Command]:
    async def sessions(words: str) -> str:
        found = await call_blocking(catalog().list_sessions, session.cwd, words)
        return listing([*filter(is_listed, found)][:LISTED]) or "No sessions were found."

    async def rename(title: str) -> str:
        await call_blocking(catalog().update_session, session.id, title=title)
        return f"Renamed to: {(await call_blocking(catalog().describe_session, session.id)).title}"

    async def fork(rest: str) -> str:
        if rest:
            raise ConfigError("To fork from an earlier message, see: pegboard sessions fork --help")
        copy = await call_blocking(catalog().fork_session, session.id)
        return f"Forked. Open the copy with: pegboard --resume {copy}"

    async def export(name: str) -> str:
        if not session.messages:
            raise ConfigError("There is nothing to export yet.")
        path = session.cwd / os.path.expanduser(name.strip("\"'") or f"pegboard-{session.id}.md")
        if not (chosen := SUFFIXES.get(path.suffix.lower())):
            raise ConfigError("Give a file that ends in .md, .html or .jsonl.")
        await session.log.wait_until_saved()
        text = await export_from(catalog(), session.id, chosen, session.board.environ)
        try:
            # Only a new file: the agent may have put a link in its place.
            with open(path, "xb", opener=partial(os.open, mode=0o600)) as file:
                file.write(text.encode(errors="replace"))
        except OSError as error:
            raise ConfigError(
                f"{path} was not written: {error.strerror}. Give another name."
            ) from None
        return f"Exported to {session.files.label(path)}."

    def catalog() -> Catalog:
        return catalog_of(session.board)

    return [
        Command("sessions", "list this folder's sessions, or search them", sessions),
        Command("rename", "give this session a title", rename),
        Command("fork", "copy this session", fork),
        Command("export", "save this session as .md, .html or .jsonl: [FILE]", export),
        Command(
            "btw",
            "ask a side question, which is not kept",
            partial(ask_aside, session),
            at_once=True,
        ),
    ]


def is_listed(info: SessionInfo) -> bool:
    return not (info.archived or info.subagent)


def listing(sessions: Iterable[SessionInfo], folders: bool = False) -> str:
    lines = []
    for info in sessions:
        line = (
            f"{info.id}  {when(info.updated)}  {dollars(info.cost):>8}  {info.title or '(empty)'}"
        )
        if info.archived:
            line += " [archived]"
        if info.subagent:
            line += " [sub-agent]"
        lines.append(f"{line}  ({info.cwd})" if folders else line)
    return "\n".join(lines)


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))
