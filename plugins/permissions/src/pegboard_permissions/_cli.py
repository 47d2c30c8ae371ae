"""`pegboard sandbox` and `pegboard rules check`."""

import asyncio
import json
import os
import shlex
import sys
import threading
from argparse import Namespace
from asyncio import StreamReader, StreamWriter
from contextlib import suppress
from typing import BinaryIO

from pegboard import (
    Action,
    Board,
    Call,
    ConfigError,
    Effects,
    Event,
    Notice,
    Process,
    open_session,
    printable,
)
from pegboard_permissions._state import State, refresh_protection

DRAIN_SECONDS = 0.1
NEWS_SECONDS = 0.5


def _tell(event: Event) -> None:
    if isinstance(event, Notice):
        print(f"pegboard: {printable(event.text)}", file=sys.stderr)


async def run_confined(board: Board, arguments: Namespace) -> int:
    async with open_session(board, listener=_tell, save=False) as session:
        await refresh_protection(session)  # No policy is asked, which would do this.
        process = await session.processes.start(arguments.command, pipes=True)
        assert process.stdin
        assert process.stderr
        loop = asyncio.get_running_loop()
        # A daemon, as a read of the terminal cannot be cancelled and must not hold up the exit.
        threading.Thread(target=_feed, args=(loop, process.stdin), daemon=True).start()
        streams = ((process.stdout, sys.stdout.buffer), (process.stderr, sys.stderr.buffer))
        copies = [asyncio.create_task(_copy(process, *pair)) for pair in streams]
        ending = asyncio.create_task(process.wait())
        while not ending.done():
            await asyncio.wait([ending], timeout=NEWS_SECONDS)
            if ending.done():
                await asyncio.wait(copies, timeout=DRAIN_SECONDS)
            for line in session.state(State).take_news().splitlines():  # There is no model to tell.
                _tell(Notice(line))
        status = ending.result()
    await asyncio.gather(*copies)  # Closing the session has ended the streams.
    return status if status >= 0 else 128 - status


def _feed(loop: asyncio.AbstractEventLoop, writer: StreamWriter) -> None:
    async def send(data: bytes) -> None:
        writer.write(data)
        await writer.drain()

    with suppress(Exception):  # The command, or Pegboard, may end at any point.
        while data := os.read(0, 1 << 16):
            asyncio.run_coroutine_threadsafe(send(data), loop).result()
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(writer.close)


async def _copy(process: Process, reader: StreamReader, output: BinaryIO) -> None:
    try:
        while data := await reader.read(1 << 16):
            output.write(data)
            output.flush()
    except BrokenPipeError:
        process.stop()


async def check_rules(board: Board, arguments: Namespace) -> None:
    from pegboard_permissions._judge import decide
    from pegboard_permissions._shell.judging import allowance
    from pegboard_permissions._shell.parsing import parse

    words = arguments.command
    line = words[0] if len(words) == 1 else shlex.join(words)
    if not line.strip():
        raise ConfigError("The command is empty.")
    async with open_session(board, listener=_tell, save=False) as session:
        action = Action(Call("bash", {"command": line}), Effects(command=line))
        verdict = decide(session, action)
        objecting = [r for r in session.state(State).rules if r.decision != "allow" and r.words]
        parts = []
        for part in parse(line).parts:
            matching = [rule for rule in objecting if rule.matches_command(part.words)]
            matching += filter(None, [allowance(session, parse(line), part)])
            parts.append({"command": str(part), "rules": list(map(str, matching))})
    if arguments.json:
        print(json.dumps({"decision": verdict.decision, "reason": verdict.reason, "parts": parts}))
        return
    lines = [f"{verdict.decision}: {verdict.reason}"]
    for each in parts:
        lines += [f"  {each['command']}", *(f"    {rule}" for rule in each["rules"] or ["no rule"])]
    print(printable("\n".join(lines)))
