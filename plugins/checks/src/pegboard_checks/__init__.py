"""Before a turn with changes ends, format the changed files and run the project's check command.

Both are calls of tools that the model is not offered, so rules, undo and the screen all see them.
"""

import asyncio
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pegboard import CallContext, Effects, FileIndex, Result, Session, Tool, hookimpl

__all__: list[str] = []


Stamps = dict[Path, tuple[int, int]]


@dataclass(frozen=True)
class Settings:
    format: dict[str, str] = field(default_factory=dict)
    """For each pattern of file names, a command to which the changed files are appended."""
    command: str = ""
    retries: int = 3
    """How many failures in one turn go back to the model."""
    timeout: float = 600


class _Turn:
    def __init__(self) -> None:
        self.before: Stamps | None = None
        """The workspace before the first change since the last check."""
        self.written: set[Path] = set()
        self.failures = 0
        self.checking = False


@hookimpl
def pegboard_before_turn(session: Session) -> None:
    turn = session.state(_Turn)
    turn.before, turn.written, turn.failures = None, set(), 0


@hookimpl
async def pegboard_before_change(session: Session, paths: Sequence[Path] | None) -> None:
    settings, turn = session.board.settings(Settings), session.state(_Turn)
    # What changes around a read-only agent is someone else's work, which it could not mend.
    if turn.checking or session.limits.mode == "read-only":
        return
    if settings.format or settings.command:
        scratch = session.limits.policy.temp
        turn.written.update(path for path in paths or () if not path.is_relative_to(scratch))
        if paths is None and turn.before is None:
            turn.before = await _stamps(session)


@hookimpl
async def pegboard_before_stop(session: Session) -> str | None:
    settings, turn = session.board.settings(Settings), session.state(_Turn)
    changed = set(turn.written)
    if turn.before is not None:
        changed |= {path for path, _ in (await _stamps(session)).items() ^ turn.before.items()}
    if not changed:
        return None
    turn.before, turn.written, turn.checking = None, set(), True
    try:
        failure = await _first_failure(session, settings, sorted(changed))
    finally:
        turn.checking = False
    if failure is None:
        return None
    command, output = failure
    turn.failures += 1
    if turn.failures > settings.retries:
        session.warn(f"`{command}` still fails.")
        return None
    return f"`{command}` ran after your changes, and failed. Mend it, or say why not.\n{output}"


async def _first_failure(
    session: Session, settings: Settings, changed: list[Path]
) -> tuple[str, str] | None:
    calls: list[tuple[str, str, dict[str, object]]] = []
    for pattern, command in settings.format.items():
        fitting = (path for path in changed if path.match(pattern) and path.is_file())
        if paths := [session.files.label(path) for path in fitting]:
            calls.append((command, "format_files", {"pattern": pattern, "paths": paths}))
    if settings.command:
        calls.append((settings.command, "run_check", {"command": settings.command}))
    for command, tool, arguments in calls:
        result = await session.call(tool, arguments)
        if result.status == "denied":
            session.warn(f"`{command}` did not run. {result.text}")
        elif result.status != "ok":
            return command, result.text
    return None


async def _stamps(session: Session) -> Stamps:
    """Two of these show what commands have changed."""
    index = session.board.service(FileIndex)
    names = await index.list_files(session) if index else ()

    def look() -> Stamps:
        stamps = {}
        for path in map(session.cwd.joinpath, names):
            with suppress(OSError):
                stamps[path] = (status := path.lstat()).st_mtime_ns, status.st_size
        return stamps

    return await asyncio.to_thread(look)


async def _run(context: CallContext) -> Result:
    argv = [context.session.processes.shell, "-c", context.action.effects.command or ""]
    return await context.run(argv, context.session.board.settings(Settings).timeout)


async def _format_files(context: CallContext, pattern: str, paths: list[Path]) -> Result:
    return await _run(context)


async def _run_check(context: CallContext, command: str = "") -> Result:
    """`command` is only for people to see: what runs is always the configured one."""
    return await _run(context)


@hookimpl
def pegboard_tools(session: Session) -> list[Tool]:
    settings = session.board.settings(Settings)

    def formatting(pattern: str, paths: list[Path]) -> Effects:
        return Effects(command=f"{settings.format[pattern].strip()} {shlex.join(map(str, paths))}")

    unoffered = partial(Tool, description="", offered=False)
    formatter = unoffered(name="format_files", function=_format_files, effects=formatting)
    checking = Effects(command=settings.command)
    checker = unoffered(name="run_check", function=_run_check, effects=checking)
    return [formatter] * bool(settings.format) + [checker] * bool(settings.command)


@hookimpl
def pegboard_settings() -> type:
    return Settings
