"""Slash commands, and the listing that they share with the command line."""

import time
from collections.abc import Iterable

from pegboard import Catalog, Command, ConfigError, Session, SessionInfo, call_blocking
from pegboard_sessions._other_stores import catalog_of
from pegboard_text import dollars

LISTED = 20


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

    def catalog() -> Catalog:
        return catalog_of(session.board)

    return [
        Command("sessions", "list this folder's sessions, or search them", sessions),
        Command("rename", "give this session a title", rename),
        Command("fork", "copy this session", fork),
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
