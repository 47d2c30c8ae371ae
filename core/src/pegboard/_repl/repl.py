"""Starting the REPL, and ending it in good order."""

import asyncio
import os
import signal
import sys
from typing import TYPE_CHECKING

from pegboard._agent.opening import open_session
from pegboard._plugins.board import Board
from pegboard._repl.conversation import Conversation

if TYPE_CHECKING:
    from pegboard._repl.plain import Plain
    from pegboard._repl.screen import Screen

REPLAYED_ENTRIES = 60


async def run_repl(board: Board, prompt: str | None, resume: str | None) -> int:
    terminal = _terminal()
    _cancel_on_signals()
    ask = terminal.ask if sys.stdin.isatty() else None
    try:
        async with open_session(board, resume=resume, ask=ask, listener=terminal.show) as session:
            for entry in session.log.path()[-REPLAYED_ENTRIES:] if resume else ():
                terminal.show(entry)
            conversation = Conversation(session, terminal.transcript)
            if prompt:
                conversation.submit(prompt)
            await terminal.run(conversation)
    except EOFError:
        pass  # The terminal has gone.
    except asyncio.CancelledError:
        return 130
    return 0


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
