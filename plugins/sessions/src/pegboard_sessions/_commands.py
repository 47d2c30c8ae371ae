"""Slash commands, and the listing that they share with the command line."""

import time
from collections.abc import Iterable

from pegboard import Catalog, Command, ConfigError, Session, SessionInfo

LISTED = 20


def commands(session: Session) -> list[Command]:
    if not (catalog := session.board.service(Catalog)):
        return []

    def sessions(words: str) -> str:
        found = [each for each in catalog.list_sessions(session.cwd, words) if is_listed(each)]
        return listing(found[:LISTED]) or "No sessions were found."

    def rename(title: str) -> str:
        catalog.update_session(session.id, title=title)
        return f"Renamed to: {catalog.describe_session(session.id).title}"

    def fork(rest: str) -> str:
        if rest:
            raise ConfigError("To fork from an earlier message, see: pegboard sessions fork --help")
        return f"Forked. Open the copy with: pegboard --resume {catalog.fork_session(session.id)}"

    return [
        Command("sessions", "list this folder's sessions, or search them", sessions),
        Command("rename", "give this session a title", rename),
        Command("fork", "copy this session", fork),
    ]


def is_listed(info: SessionInfo) -> bool:
    return not (info.archived or info.subagent)


def listing(sessions: Iterable[SessionInfo], folders: bool = False) -> str:
    return "\n".join(
        f"{info.id}  {when(info.updated)}  {dollars(info.cost):>8}  {info.title or '(empty)'}"
        f"{' [archived]' * info.archived}{' [sub-agent]' * info.subagent}"
        f"{f'  ({info.cwd})' if folders else ''}"
        for info in sessions
    )


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return "<$0.01" if 0 < cost < 0.005 else f"${cost:.2f}"
