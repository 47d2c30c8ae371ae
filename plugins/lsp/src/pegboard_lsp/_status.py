"""What `/lsp` and `doctor` show."""

import asyncio
from contextlib import suppress

from pegboard import Finding, Session, ToolError
from pegboard_lsp._languages import Language, find_command
from pegboard_lsp._pool import pool_of
from pegboard_lsp._server import Server

TRIAL_SECONDS = 10


async def lsp_command(session: Session, argument: str) -> str:
    pool = pool_of(session)
    if argument == "restart":
        await pool.stop()
        return "Each language server starts again when it is next needed."
    if argument:
        return "Use /lsp, or /lsp restart."
    rows = []
    for kind, language in pool.languages(session).items():
        states = [
            f"{server.name} in {session.files.label(server.root)}: {_state(server)}"
            for server in pool.servers.values()
            if server.kind == kind
        ]
        command = find_command(session, language, session.cwd)
        unused = f"{command[0]}: not needed yet" if command else f"missing: {language.install}"
        rows += [f"{kind:12}{state}" for state in states or [unused]]
    return "\n".join(rows)


async def findings(session: Session) -> list[Finding]:
    languages = pool_of(session).languages(session)
    return await asyncio.gather(*(_try(session, *each) for each in languages.items()))


async def _try(session: Session, kind: str, language: Language) -> Finding:
    """Being on PATH proves little: rustup puts a rust-analyzer there that may not be installed."""
    if (command := find_command(session, language, session.cwd)) is None:
        return Finding(kind, False, "not installed", language.install)
    server = Server(session, kind, language, session.cwd, command)
    with suppress(TimeoutError, ToolError):
        await asyncio.wait_for(server.ready(), TRIAL_SECONDS)
    state = "starts" if server.started else _state(server)
    server.life.cancel()
    await asyncio.wait([server.life])
    return Finding(kind, server.started, f"{command[0]}: {state}", language.install)


def _state(server: Server) -> str:
    if server.life.done():
        return f"failed: {server.failure}" if server.failure else "stopped while idle"
    return "running" if server.started else "starting"
