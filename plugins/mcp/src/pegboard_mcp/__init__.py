"""Tools, resources and prompts from MCP servers. With no server, the SDK is never imported."""

from argparse import ArgumentParser, Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from pegboard import Board, Command, ProjectFile, Session, Subcommand, Tool, hookimpl
from pegboard_mcp._config import Settings
from pegboard_mcp._finding import configured
from pegboard_mcp._hub import Hub
from pegboard_mcp._trust import project_files
from pegboard_setup import not_used

__all__: list[str] = []


@hookimpl
def pegboard_project_files(board: Board) -> list[ProjectFile]:
    return project_files(board)


@hookimpl
def pegboard_settings() -> type:
    return Settings


@hookimpl
@asynccontextmanager
async def pegboard_session(session: Session) -> AsyncIterator[None]:
    hub = session.state(Hub)
    try:
        hub.open(session, configured(session.board, session.warn, partial(not_used, session)))
        yield
    finally:
        await hub.close()


@hookimpl(tryfirst=True)  # Before another plugin looks at the tools, and so fixes the list.
async def pegboard_before_turn(session: Session) -> None:
    await session.state(Hub).wait_once(session.board.settings(Settings).wait)


@hookimpl
def pegboard_tools(session: Session) -> list[Tool]:
    if not session.state(Hub).servers:
        return []
    from pegboard_mcp._catalog import tools

    return tools(session)


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    hub = session.state(Hub)

    async def report(name: str) -> str:
        await hub.wait_once(session.board.settings(Settings).wait)
        return await hub.report(session.board, name)

    commands = [Command("mcp", "show the MCP servers; /mcp NAME reconnects one", report)]
    for server in hub.servers.values():
        from pegboard_mcp._prompts import prompt_commands

        commands += prompt_commands(session, server)
    return commands


@hookimpl
def pegboard_cli() -> list[Subcommand]:
    return [Subcommand("mcp", "list, add, remove or log in to MCP servers", _run, _arguments)]


def _arguments(parser: ArgumentParser) -> None:
    verbs = parser.add_subparsers(dest="verb", required=True)
    listing = verbs.add_parser("list", help="connect to each server, and say how it went")
    listing.add_argument("--json", action="store_true", help="print a JSON list")
    add = verbs.add_parser("add", help="add one to your config: NAME URL, or NAME -- COMMAND...")
    remove = verbs.add_parser("remove", help="remove one from your config")
    login = verbs.add_parser("login", help="log in to one with OAuth, in a browser")
    for each in (add, remove, login):
        each.add_argument("name", metavar="NAME")
    add.add_argument("target", nargs="+", metavar="URL|COMMAND")
    add.add_argument("--env", action="append", default=[], metavar="NAME=VALUE")
    add.add_argument("--header", action="append", default=[], metavar="NAME:VALUE")
    for each in (add, remove):
        each.add_argument("--project", action="store_true", help="in .pegboard/config.toml")


async def _run(board: Board, arguments: Namespace) -> None:
    from pegboard_mcp._cli import run

    await run(board, arguments)
