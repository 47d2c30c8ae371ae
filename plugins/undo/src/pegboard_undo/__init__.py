"""Undo for everything that the agent does to files. The modules that do the work load when used."""

import asyncio
from argparse import ArgumentParser, Namespace
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from pegboard import (
    Action,
    Board,
    CallContext,
    Change,
    ChangedFiles,
    Command,
    Effects,
    Entry,
    Event,
    Json,
    Message,
    Repl,
    ReplPart,
    Restoration,
    Result,
    RunningSandbox,
    Session,
    Subcommand,
    Tool,
    TurnEnded,
    TurnStarted,
    hookimpl,
    tool,
)
from pegboard_undo._recorder import is_temporary, owner_of, recorder_of, track, user_messages
from pegboard_undo._settings import Settings

__all__: list[str] = []

COMMANDS = {
    "undo": "take back the last turn's file changes",
    "redo": "take back the last undo or rewind",
    "rewind": "go back to an earlier message: files, conversation or both",
    "history": "list a file's versions, or restore one: FILE [N]",
    "diff": "show what this session changed: [PATH]",
}


# Recording


@hookimpl
@asynccontextmanager
async def pegboard_session(session: Session) -> AsyncIterator[None]:
    recorder, is_owner = recorder_of(session), owner_of(session) is session

    def follow(event: Event) -> None:
        match event:
            case Entry(data=TurnStarted()):
                recorder.turn_started(event)
            case Entry(data=Message(origin="user") as message):
                recorder.message_added(event, message)
            case Entry(data=TurnEnded()):
                recorder.turn_ended()

    if is_owner:
        session.subscribe(follow)
    try:
        yield
    finally:
        await (recorder.close() if is_owner else recorder.after_call(session))


@hookimpl
async def pegboard_before_change(
    session: Session, paths: Sequence[Path] | None, action: Action | None
) -> None:
    if action:
        await recorder_of(session).before_call(session, action)
    elif lasting := [path for path in paths or () if not is_temporary(session, path)]:
        await recorder_of(session).before_write(session, lasting)


@hookimpl
async def pegboard_before_command(session: Session, sandbox: RunningSandbox) -> None:
    await recorder_of(session).watch(session, sandbox)


# Last, so that what other plugins do after a call, such as formatting, counts as part of it.
@hookimpl(trylast=True)
async def pegboard_after_call(session: Session, result: Result) -> str | None:
    written = None if result.status == "ok" else [change.path for change in result.changes]
    return await recorder_of(session).after_call(session, written)


@hookimpl(tryfirst=True)
async def pegboard_before_request(session: Session) -> str | None:
    """For what plugins and jobs did between calls."""
    return await recorder_of(session).after_call(session)


@hookimpl
async def pegboard_before_turn(session: Session) -> str | None:
    shown = {entry.id for entry, _ in user_messages(session.log.path())}
    if len(shown) < 2:
        return None
    from pegboard_undo._going_back import news, past

    return await track(session, partial(news, past(session), shown))


# Going back


class _Checkpoints:
    async def revert(
        self,
        session: Session,
        entry_id: str,
        *,
        files: bool = True,
        conversation: bool = True,
        preview: bool = False,
    ) -> Restoration:
        from pegboard_undo._going_back import outcome, rewinding

        move = await rewinding(session, entry_id, files, conversation)
        return await outcome(session, move, preview)

    async def unrevert(self, session: Session, *, preview: bool = False) -> Restoration:
        from pegboard_undo._going_back import outcome, redoing

        return await outcome(session, await redoing(session), preview)

    async def session_changes(self, session: Session) -> Sequence[Change]:
        from pegboard_undo._going_back import changes, past

        return await track(session, partial(changes, past(session)))

    # The web page uses these two as well.

    async def move_except(
        self,
        session: Session,
        entry_id: str | None,
        paths: Sequence[str],
        *,
        leave_git: bool,
        preview: bool,
    ) -> tuple[Restoration, Json]:
        from pegboard_undo._going_back import outcome_with_git, redoing, rewinding

        move = await (rewinding(session, entry_id, True, True) if entry_id else redoing(session))
        return await outcome_with_git(session, move, preview, paths, leave_git)

    async def stored_changes(
        self, board: Board, session_id: str, entries: Sequence[Entry]
    ) -> Sequence[Change]:
        from pegboard_undo._command_line import stored_changes

        return await asyncio.to_thread(stored_changes, board, session_id, entries)


class _ChangeRecord:
    async def changed_files(self, session: Session, entries: Sequence[Entry]) -> ChangedFiles:
        from pegboard_undo._changed import changed_files

        return await track(session, partial(changed_files, session.id, entries))


def _effects(path: Path, version: int | None) -> Effects:
    return Effects(reads=[path]) if version is None else Effects(writes=[path])


async def _preview(context: CallContext, path: Path, version: int | None) -> str:
    from pegboard_undo._versions import contents

    found = None if version is None else await contents(context.session, path, version)
    return context.files.diff(path, found[1]) if found else ""


@tool(effects=_effects, preview=_preview)
async def restore(context: CallContext, path: Path, version: int | None = None) -> str:
    """List a file's earlier versions, or restore one."""
    from pegboard_undo import _versions

    return await _versions.restore(context, path, version)


@hookimpl
def pegboard_tools() -> list[Tool]:
    return [restore]


@hookimpl
def pegboard_services() -> list[object]:
    return [_Checkpoints(), _ChangeRecord()]


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    async def run(name: str, rest: str) -> str:
        from pegboard_undo import _commands

        return str(await getattr(_commands, name)(session, rest.strip()))

    return [Command(name, help, partial(run, name)) for name, help in COMMANDS.items()]


@hookimpl
def pegboard_repl(session: Session, repl: Repl) -> list[ReplPart]:
    async def diff(rest: str) -> str:
        from pegboard_undo._diff import browse

        return await browse(session, repl, rest)

    return [ReplPart(commands=[Command("diff", COMMANDS["diff"], diff)])]


@hookimpl
def pegboard_cli() -> list[Subcommand]:
    def arguments(parser: ArgumentParser) -> None:
        parser.add_argument("--session", metavar="ID", help="default: this folder's latest")
        parser.add_argument(
            "--except",
            dest="excepted",
            action="append",
            default=[],
            metavar="PATH",
            help="leave this file or folder as it is",
        )
        parser.add_argument("--files-only", action="store_true", help="leave git as it is")

    def run(forward: bool, board: Board, arguments: Namespace) -> int:
        from pegboard_undo._command_line import from_command_line

        return from_command_line(forward, board, arguments)

    return [
        Subcommand("undo", COMMANDS["undo"], partial(run, False), arguments),
        Subcommand("redo", "take back the last undo", partial(run, True), arguments),
    ]


@hookimpl
def pegboard_settings() -> type:
    return Settings
