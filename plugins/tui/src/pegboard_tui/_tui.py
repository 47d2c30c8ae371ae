"""Putting the parts together for one session."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from prompt_toolkit.enums import EditingMode
from prompt_toolkit.history import FileHistory

from pegboard import (
    Board,
    Command,
    FileIndex,
    JoinedSession,
    RemoteSession,
    Repl,
    ReplPart,
    Session,
    Styled,
)
from pegboard_tui._alerts import Alerts
from pegboard_tui._commands import commands, copy_for_joined
from pegboard_tui._completion import Mentions
from pegboard_tui._images import JoinedImages, LocalImages
from pegboard_tui._keys import Results, bind_keys, describe_keys
from pegboard_tui._pastes import Pastes
from pegboard_tui._settings import Settings

HISTORY_FILE = "history-1"  # The number is its format: prompt-toolkit's own.
UNCONFINED = "danger-full-access"


class _History(FileHistory):
    """Neither a full disk nor a stray byte keeps a message from being sent."""

    def store_string(self, string: str) -> None:
        with suppress(OSError):
            super().store_string(string.encode(errors="replace").decode())


def furnish(session: Session, repl: Repl) -> ReplPart:
    _greet(session, repl)
    results, pastes = Results(repl), Pastes()
    for entry in session.log.path():
        results.hear(entry)
    session.subscribe(results.hear)
    session.subscribe(Alerts(_set_up(session.board, repl), repl).hear)
    index = session.board.service(FileIndex)
    return ReplPart(
        key_bindings=bind_keys(session.board, LocalImages(session), repl, pastes, results),
        completer=Mentions(partial(index.list_files, session)) if index else None,
        status=partial(_modes, session),
        commands=commands(session, repl),
        expand=pastes.expand,
    )


def furnish_remote(board: Board, remote: RemoteSession, repl: Repl) -> ReplPart:
    """What can be had without the session itself, which another process has."""
    results, pastes, settings = Results(repl), Pastes(), _set_up(board, repl)
    joined = remote if isinstance(remote, JoinedSession) else None

    def status() -> list[Styled]:
        items = getattr(remote, "status", ())  # Any kind of remote session may have these.
        return [Styled(each, "bold red" if each == UNCONFINED else "") for each in items]

    part = ReplPart(
        status=status,
        key_bindings=bind_keys(
            board, JoinedImages(board, joined) if joined else None, repl, pastes, results
        ),
        commands=[Command("keys", "list the keys", lambda _: describe_keys(board), at_once=True)],
        expand=pastes.expand,
    )
    if joined is None:
        return part
    joined.subscribe(results.hear)
    joined.subscribe(Alerts(settings, repl).hear)
    own = [*part.commands, copy_for_joined(joined, repl)]
    return replace(part, completer=Mentions(joined.list_files), commands=own)


def _set_up(board: Board, repl: Repl) -> Settings:
    settings = board.settings(Settings)
    repl.app.editing_mode = EditingMode[settings.editing.upper()]
    if settings.history and not isinstance(repl.draft.history, _History):
        _keep_history(board, repl)
    return settings


def _modes(session: Session) -> list[str | Styled]:
    is_confined = session.limits.in_force is not None
    return [session.approval, Styled(session.limits.mode, "" if is_confined else "bold red")]


def _greet(session: Session, repl: Repl) -> None:
    release = version("pegboard-core").partition("+")[0]
    folder = session.cwd
    if folder.is_relative_to(Path.home()):
        folder = "~" / folder.relative_to(Path.home())
    repl.say(f"Pegboard {release} · {folder} · /help", "dim")

    marker = session.board.folders.data / "welcomed"
    if not marker.exists():
        repl.say(Path(__file__).with_name("welcome.txt").read_text(encoding="utf-8").rstrip())
        try:
            marker.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            marker.touch()
        except OSError as error:
            session.warn(f"Pegboard cannot write to {marker.parent}: {error.strerror}.")


def _keep_history(board: Board, repl: Repl) -> None:
    path = board.folders.data / HISTORY_FILE
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
    except OSError as error:
        repl.say(f"What you type is not kept for next time: {error.strerror}: {path}", "yellow")
        return
    repl.draft.history = _History(path)
    repl.draft.reset(repl.draft.document)  # which makes it load the new history
