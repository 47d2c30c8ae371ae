"""Starting the REPL, moving it from session to session, and ending it in good order."""

import asyncio
import os
import signal
import sys
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from pegboard._agent.opening import open_session
from pegboard._plugins.board import Board
from pegboard._repl.conversation import Conversation
from pegboard._types.errors import PegboardError

if TYPE_CHECKING:
    from pegboard._repl.plain import Plain
    from pegboard._repl.screen import Screen

REPLAYED_ENTRIES = 60


async def run_repl(board: Board, prompt: str | None, resume: str | None) -> int:
    terminal = _terminal()
    _cancel_on_signals()
    try:
        async with terminal.opened():
            await _converse(terminal, board, prompt, resume)
    except asyncio.CancelledError:
        return 130
    return 0


async def _converse(
    terminal: "Screen | Plain", board: Board, prompt: str | None, resume: str | None
) -> None:
    ask = terminal.ask if sys.stdin.isatty() else None
    last: Conversation | None = None
    while last is None or last.switching:
        async with AsyncExitStack() as stack:
            opening = open_session(board, resume=resume, ask=ask, listener=terminal.show)
            try:
                session = await stack.enter_async_context(opening)
            except PegboardError as error:
                if last and board is last.next_board:
                    terminal.transcript.say(f"{error} The settings stay as they were.", "red")
                    board = last.session.board
                    continue
                if last is None or resume is None:
                    raise
                terminal.transcript.say(f"{error} This is a new session.", "red")
                resume = None
                continue
            reloaded = last and last.next_board
            for entry in () if reloaded else session.log.path()[-REPLAYED_ENTRIES:]:
                terminal.show(entry)
            if last and board is last.next_board:
                terminal.transcript.say("Reloaded.")
            same = last and last.session.config.model == board.config.model
            model = last.session.model.name if last and same else None
            conversation = Conversation(session, terminal.transcript, model)
            if prompt and last is None:
                conversation.submit(prompt)
            await terminal.converse(conversation)
            last, resume = conversation, conversation.next_session
            board = conversation.next_board or board


def _terminal() -> "Screen | Plain":
    if sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
        from pegboard._repl.screen import Screen

        return Screen()
    from pegboard._repl.plain import Plain

    return Plain()


def _cancel_on_signals() -> None:
    """So that the terminal is restored, and the session closed, when we are told to end."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None
    for name in ("SIGTERM", "SIGHUP"):
        if number := getattr(signal, name, None):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))
