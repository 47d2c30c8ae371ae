from collections.abc import Iterable

from pegboard import Board, Command, Session


def pegboard_sharing_keep(session: Session) -> bool | None:
    """Return True if closing this idle session would end something, such as a background job.

    It then stays in this process, and other windows send their messages to it.
    """


def pegboard_sharing_commands(session: Session) -> Iterable[Command] | None:
    """Supply commands for windows that have joined, beside `session.commands`.

    They run in the process that has the session open, which may have no terminal.
    """


def pegboard_sharing_status(session: Session) -> str | None:
    """Supply an item for the status line of windows that have joined. It is asked for often."""


def pegboard_sharing_reserved(board: Board) -> Iterable[int] | None:
    """Name ports of this computer on which no server of a remote agent may be opened."""
