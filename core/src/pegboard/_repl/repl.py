"""Starting the REPL, moving it from session to session, and ending it in good order."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import TYPE_CHECKING

from pegboard._agent.opening import FORK, open_session
from pegboard._agent.session import Session
from pegboard._agent.sharing import Sharing
from pegboard._agent.signals import end_on_signals
from pegboard._plugins.board import Board
from pegboard._plugins.trust import Trust
from pegboard._repl.conversation import Conversation, Line
from pegboard._repl.joining import Window, session_to_join
from pegboard._repl.parts import Opening
from pegboard._repl.reload import RELOADED, fresh_board, keep_agent
from pegboard._repl.trusting import ask_for_trust, offer_trust
from pegboard._types.catalog import SessionBusy
from pegboard._types.errors import PegboardError
from pegboard._types.events import Answer, Question
from pegboard._types.supplies import Command

if TYPE_CHECKING:
    from pegboard._repl.plain import Plain
    from pegboard._repl.screen import Screen


async def run_repl(board: Board, prompt: str | None, resume: str | None) -> int:
    return await _in_terminal(lambda terminal: _converse(terminal, board, prompt, resume))


async def run_elsewhere(opening: Opening, board: Board | None, prompt: str | None) -> int:
    async def converse(terminal: "Screen | Plain") -> None:
        window = Window(terminal)
        async with opening(window.ask if sys.stdin.isatty() else None, window.hear) as session:
            await window.converse(session, board, [prompt] if prompt else [])

    return await _in_terminal(converse)


async def run_trust_question(trust: Trust) -> int:
    async def ask(terminal: "Screen | Plain") -> None:
        if not await ask_for_trust(trust, terminal.ask):
            raise asyncio.CancelledError

    return await _in_terminal(ask)


async def _in_terminal(work: Callable[["Screen | Plain"], Awaitable[None]]) -> int:
    terminal = _terminal()
    end_on_signals()
    try:
        async with terminal.opened():
            await work(terminal)
    except asyncio.CancelledError:
        return 130
    # Only a script needs a failed turn in the exit status: a person has seen it, and gone on.
    return int(terminal.transcript.failed and not sys.stdin.isatty())


async def _converse(
    terminal: "Screen | Plain", board: Board, prompt: str | None, resume: str | None
) -> None:
    ask, say = terminal.ask if sys.stdin.isatty() else None, terminal.transcript.say
    last: Session | None = None
    last_board = board
    window, given_up = Window(terminal), False
    lines: list[Line] = [prompt] if prompt else []
    if ask and sys.stdout.isatty():
        if not (answered := await offer_trust(board, ask)):
            raise asyncio.CancelledError  # Ctrl-C here means to leave, not to run the prompt.
        board = answered

    async def reload(session: Session, conversation: Conversation, argument: str) -> None:
        nonlocal board
        board = await fresh_board(session)
        conversation.switch(session.id if session.messages else None)

    async def is_kept_elsewhere() -> bool:
        return bool(await session_to_join(sharing, resume, take=True))

    async def ask_unless_joinable(question: Question) -> Answer | None:
        """Another window may get the session first, between our asking for it and opening it."""
        window.show_held()
        is_moot = question is FORK and await is_kept_elsewhere()
        return None if is_moot else await terminal.ask(question)

    while True:
        sharing = board.service(Sharing) if ask else None
        # Only speaking takes a session from another window, as a move ends what it has running.
        held = resume if given_up else await session_to_join(sharing, resume, take=bool(lines))
        if sharing and held:
            conversation = await window.join(board, sharing, held, lines)
            if not conversation.switching:
                return
            resume, lines, given_up = held, conversation.carried, False
            continue
        async with AsyncExitStack() as stack:
            seen = window.seen
            asker = ask_unless_joinable if ask else None
            opening = open_session(board, resume=resume, ask=asker, listener=window.show)
            window.held = [] if resume else None
            try:
                session = await stack.enter_async_context(opening)
            except PegboardError as error:
                window.show_held()
                if isinstance(error, SessionBusy) and await is_kept_elsewhere():
                    continue
                if last and board is not last_board:
                    say(f"{error} The settings stay as they were.", "red")
                    board = last_board
                elif last and resume:
                    say(f"{error} This is a new session.", "red")
                    resume, window.seen = None, 0
                else:
                    raise
                continue
            if last and board is not last_board:
                keep_agent(last, session)
                say(RELOADED)
            last_board = board
            window.replay(session.log.entries, seen)
            window.show_held()
            window.say_if_cut_off(session.log.path())
            model = last.model.name if last and last.config.model == board.config.model else None
            conversation = Conversation(session, terminal.transcript, model)
            run = partial(reload, session, conversation)
            conversation.own_commands.append(
                Command("reload", "read the config, skills and commands again", run)
            )
            while lines:
                conversation.submit(lines.pop(0))
            await terminal.converse(conversation)
        if not conversation.switching:
            return
        last, resume = session, conversation.next_session
        given_up = conversation.given_up
        if resume != session.id:
            window.seen = 0


def _terminal() -> "Screen | Plain":
    if sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
        from prompt_toolkit.output import create_output

        from pegboard._repl.layout import build_screen

        return build_screen(create_output())
    from pegboard._repl.plain import Plain

    return Plain()
