"""Putting the parts together for one session."""

from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

from prompt_toolkit.enums import EditingMode
from prompt_toolkit.history import FileHistory

from pegboard import Repl, ReplPart, Session, Styled
from pegboard_tui._alerts import Alerts
from pegboard_tui._commands import commands
from pegboard_tui._completion import Mentions
from pegboard_tui._keys import bind_keys
from pegboard_tui._pastes import Pastes
from pegboard_tui._settings import Settings

HISTORY_FILE = "history-1"  # The number is its format: prompt-toolkit's own.


class _History(FileHistory):
    """Neither a full disk nor a stray byte keeps a message from being sent."""

    def store_string(self, string: str) -> None:
        with suppress(OSError):
            super().store_string(string.encode(errors="replace").decode())


def furnish(session: Session, repl: Repl) -> ReplPart:
    settings = session.board.settings(Settings)
    repl.app.editing_mode = EditingMode[settings.editing.upper()]
    _greet(session, repl)
    if settings.history:
        _keep_history(session, repl)
    session.subscribe(Alerts(settings, repl).hear)
    pastes = Pastes()
    return ReplPart(
        key_bindings=bind_keys(session, repl, pastes),
        completer=Mentions(session),
        status=partial(_modes, session),
        commands=commands(session, repl),
        expand=pastes.expand,
    )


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


def _keep_history(session: Session, repl: Repl) -> None:
    path = session.board.folders.data / HISTORY_FILE
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
    except OSError as error:
        session.warn(f"What you type is not kept for next time: {error.strerror}: {path}")
        return
    repl.draft.history = _History(path)
    repl.draft.reset(repl.draft.document)  # which makes it load the new history
