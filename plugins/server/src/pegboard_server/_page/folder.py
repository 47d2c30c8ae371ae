"""What every page of one folder shows: its sessions, and what a new one would start with."""

import asyncio
import time
from collections.abc import Mapping, Sequence

import pegboard as core
from pegboard import Json, call_blocking
from pegboard_server._host import Host

POLL_SECONDS = 0.5
"""For what other processes do. A catalog that is slow to read is read less often."""
FRESH_SECONDS = 120
"""Finding out what a new session would have takes one, with all that its plugins start."""


class FolderView:
    def __init__(self, host: Host, board: core.Board) -> None:
        self.board = board
        self.start: Json = {"path": str(board.cwd), "folders": list(map(str, host.boards))}
        """The agents, models, commands and modes of a new session, once they are known."""
        self._host = host
        self._loading: asyncio.Task[None] | None = None
        self._fresh_until = 0.0
        self._elsewhere: Mapping[str, str] = {}
        self._polling: asyncio.Task[None] | None = None

    def refresh(self) -> None:
        """In the background, as a provider may be slow to list its models."""
        if time.monotonic() > self._fresh_until and (not self._loading or self._loading.done()):
            self._fresh_until = time.monotonic() + FRESH_SECONDS
            self._loading = asyncio.create_task(self._load())

    async def _load(self) -> None:
        try:
            async with core.open_session(self.board, ask=_nobody, save=False) as session:
                agents = self.board.service(core.Agents)
                self._learn(
                    **settings_of(session),
                    agents=dict(agents.list_agents(session)) if agents else {},
                    commands={name: each.help for name, each in session.commands.items()},
                    problem="",
                )
                self._learn(models=[model.name for model in await session.list_models()])
        except core.PegboardError as error:
            self._learn(problem=str(error))

    def poll_other_windows(self) -> None:
        """In the background too: one that is suspended takes seconds not to answer."""

        async def poll(sharing: core.Sharing) -> None:
            before, self._elsewhere = self._elsewhere, await sharing.activity()
            if before != self._elsewhere:
                self._host.views.wake()
            await asyncio.sleep(POLL_SECONDS)

        if self._host.sharing and (not self._polling or self._polling.done()):
            self._polling = asyncio.create_task(poll(self._host.sharing))

    def status(self, id: str) -> str:
        view = self._host.views.all.get(id)
        if not (view and (view.hosted or view.joined)):
            return self._elsewhere.get(id, "idle")
        if any(each.session_id == id for each in self._host.asking.pending):
            return "waiting"
        return "working" if view.busy else "idle"

    def is_open_elsewhere(self, id: str) -> bool:
        return id in self._elsewhere and id not in self._host.open

    def active(self, sessions: Sequence[core.SessionInfo]) -> Json:
        """Those that work or wait."""
        states = ((info, self.status(info.id)) for info in sessions if not info.subagent)
        return {
            info.id: {"title": info.title, "status": status}
            for info, status in states
            if status != "idle"
        }

    def _learn(self, **news: object) -> None:
        self.start = self.start | news
        self._host.views.wake()


class Listing:
    """One page's copy of the catalog."""

    def __init__(self, host: Host, board: core.Board, search: str) -> None:
        self.all: Sequence[core.SessionInfo] = ()
        self.found: Sequence[core.SessionInfo] = ()
        self._host, self._board, self._search = host, board, search
        self._due, self._announcements = 0.0, -1

    async def refresh(self) -> None:
        host, started = self._host, time.monotonic()
        if started < self._due and self._announcements == host.announcements:
            return
        self._announcements = host.announcements
        self.found = self.all = await call_blocking(host.catalog.list_sessions, self._board.cwd)
        if self._search.strip():
            self.found = await call_blocking(
                host.catalog.list_sessions, self._board.cwd, self._search
            )
        self._due = started + max(POLL_SECONDS, 20 * (time.monotonic() - started))

    def listed(self, limit: int, archived: bool) -> Json:
        """A session in which nothing has been said has no title, and is left out."""
        roots = [info for info in self.found if info.title and not info.subagent]
        wanted = [info for info in roots if info.archived == archived]
        return {
            "sessions": [
                {"id": info.id, "title": info.title, "updated": info.updated}
                for info in wanted[:limit]
            ],
            "more": len(wanted[limit:]),
            "archived": sum(info.archived for info in roots),
        }


def settings_of(session: core.Session) -> Json:
    agents = session.board.service(core.Agents)
    return {
        "agent": agents.current_agent(session) if agents else "",
        "model": session.model.name or session.config.model or "",
        "window": session.model.context_window or session.config.context_window,
        "approval": session.approval,
        "sandbox": session.limits.mode,
    }


async def _nobody(question: core.Question) -> None:
    """With somebody to ask, a session has the approval mode that the page's sessions have."""
