"""A session's servers: one for each language and root."""

import asyncio
from collections import Counter
from pathlib import Path

from pegboard import Session
from pegboard_lsp._languages import Language, find_command, find_root, languages
from pegboard_lsp._packs import pack_languages
from pegboard_lsp._server import Server

MAX_SERVERS = 8
MAX_FAILURES = 3


class Pool:
    def __init__(self) -> None:
        self.servers: dict[tuple[str, Path], Server] = {}
        self._failures: Counter[tuple[str, Path]] = Counter()
        self._languages: dict[str, Language] | None = None

    def languages(self, session: Session) -> dict[str, Language]:
        if self._languages is None:
            self._languages = languages(session, dict(pack_languages(session)))
        return self._languages

    def kind_of(self, session: Session, path: Path) -> str | None:
        known = self.languages(session).items()
        return next((kind for kind, each in known if path.suffix in each.extensions), None)

    def server_for(self, session: Session, path: Path) -> Server | None:
        """Starts it, or starts it again. Nothing here waits, so two calls cannot start two."""
        if (kind := self.kind_of(session, path)) is None:
            return None
        language = self.languages(session)[kind]
        if (root := find_root(session, language, path)) is None:
            return None
        key = kind, root
        if (server := self.servers.get(key)) and not server.life.done():
            return server
        if self._failures[key] == MAX_FAILURES:
            return None
        if server and server.failure:
            # One that never started will not do better, and one that keeps crashing is no help.
            self._failures[key] = self._failures[key] + 1 if server.started else MAX_FAILURES
            if self._failures[key] == MAX_FAILURES:
                session.warn(f"The language server {server.name} is off: {server.failure}.")
                return None
        if (command := find_command(session, language, root)) is None:
            return None
        running = [each for each in self.servers.values() if not each.life.done()]
        if len(running) >= MAX_SERVERS:
            min(running, key=lambda each: each.last_used).life.cancel()
        self.servers[key] = Server(sharers(session)[-1], kind, language, root, command)
        return self.servers[key]

    def doubt_the_disk(self) -> None:
        for server in self.servers.values():
            server.disk_in_doubt = True

    async def stop(self) -> None:
        lives = [server.life for server in self.servers.values()]
        self.servers.clear()
        self._failures.clear()
        for life in lives:
            life.cancel()
        await asyncio.gather(*lives, return_exceptions=True)


def pool_of(session: Session) -> Pool:
    return sharers(session)[-1].state(Pool)


def sharers(session: Session) -> list[Session]:
    """The session and those above it that see the same files. The last owns their servers."""
    parent = session.parent
    return [session, *sharers(parent)] if parent and _view(parent) == _view(session) else [session]


def _view(session: Session) -> object:
    policy = session.limits.in_force
    return session.cwd, policy and ({*policy.hidden}, {*policy.hidden_files})
