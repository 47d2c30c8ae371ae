"""`pegboard exec`: one turn, with nobody to ask."""

import asyncio
import signal
from argparse import ArgumentParser, Namespace
from collections.abc import Awaitable
from dataclasses import dataclass
from pathlib import Path

from pegboard import (
    Action,
    Board,
    Command,
    ConfigError,
    Image,
    Message,
    PegboardError,
    Result,
    Session,
    Subcommand,
    TurnEnded,
    hookimpl,
    open_session,
)
from pegboard_exec._codex import from_codex
from pegboard_exec._json import JsonOutput
from pegboard_exec._prompt import read_prompt
from pegboard_exec._schema import Schema
from pegboard_exec._summary import Summary
from pegboard_exec._text import TextOutput, say

__all__: list[str] = []

MAX_IMAGE_FILE_BYTES = 32 << 20
EXIT_STATUS = {"done": 0, "failed": 1, "stopped": 1, "interrupted": 130}


@dataclass
class Wanted:
    schema: Schema | None = None
    summary: Summary | None = None


@hookimpl
def pegboard_before_turn(session: Session) -> str | None:
    schema = session.state(Wanted).schema
    return schema.demand if schema else None


@hookimpl
def pegboard_before_stop(session: Session) -> str | None:
    schema = session.state(Wanted).schema
    return schema.ask_to_mend(session.messages) if schema else None


# Last, as another plugin may still stop the command here.
@hookimpl(trylast=True)
def pegboard_before_change(session: Session, action: Action | None) -> None:
    if summary := _summary_of(session):
        summary.starting(session, action)


@hookimpl
def pegboard_after_call(session: Session, action: Action, result: Result) -> None:
    if summary := _summary_of(session):
        summary.ended(session, action, result)


def _summary_of(session: Session) -> Summary | None:
    """What a sub-agent does is part of the run that started it."""
    return _summary_of(session.parent) if session.parent else session.state(Wanted).summary


@hookimpl
def pegboard_cli() -> list[Subcommand]:
    return [Subcommand("exec", "run one turn without a terminal", _run, _arguments, from_codex)]


def _arguments(parser: ArgumentParser) -> None:
    parser.usage = "pegboard exec [OPTIONS] [resume ID] [PROMPT] [-]"
    parser.add_argument(
        "words",
        nargs="*",
        metavar="PROMPT",
        help="piped text is added to it, or stands in for it; - always waits for that text",
    )
    parser.add_argument("--json", action="store_true", help="print events, one JSON object a line")
    parser.add_argument(
        "--image", action="append", default=[], type=Path, metavar="FILE", help="attach an image"
    )
    parser.add_argument(
        "--output-schema", type=Path, metavar="FILE", help="a JSON Schema for the final answer"
    )


def _run(board: Board, arguments: Namespace) -> Awaitable[int]:
    words, resume = arguments.words, None
    if words[:1] == ["resume"]:
        if len(words) < 2:
            raise ConfigError("exec resume needs the id of a session.")
        resume, words = words[1], words[2:]
    output = JsonOutput() if arguments.json else TextOutput()
    try:
        schema = Schema(arguments.output_schema) if arguments.output_schema else None
        message = Message.user(read_prompt(words), *map(_image, arguments.image))
    except PegboardError as error:
        output.could_not_start(error)
        raise
    # Piped text may be anybody's, so it is never a command.
    typed = any(word != "-" for word in words)
    return _turn(board, resume, message, typed, schema, output)


def _image(path: Path) -> Image:
    try:
        with path.open("rb") as file:
            image = Image.from_bytes(file.read(MAX_IMAGE_FILE_BYTES))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from error
    except PegboardError as error:
        raise ConfigError(f"{path}: {error}") from error
    if image is None:
        raise ConfigError(f"{path} is not a PNG, JPEG, GIF or WebP image.")
    return image


async def _turn(
    board: Board,
    resume: str | None,
    message: Message,
    typed: bool,
    schema: Schema | None,
    output: JsonOutput | TextOutput,
) -> int:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None
    signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
    done: list[str] = []
    try:
        async with open_session(board, resume=resume, listener=output.show) as session:
            output.opened(session)
            wanted = session.state(Wanted)
            wanted.schema, wanted.summary = schema, Summary(session)
            try:
                ended = await (_obey if typed else Session.run)(session, message)
            finally:
                done = await wanted.summary.lines()
    except asyncio.CancelledError:
        ended = TurnEnded("interrupted", reason="Interrupted.")
    except PegboardError as error:
        output.could_not_start(error)
        raise
    ended = schema.judge(ended) if schema else ended
    output.finished(ended)
    for line in done:
        say(line)
    if ended.reason:
        say(f"pegboard: {ended.reason}")
    return EXIT_STATUS[ended.status]


async def _obey(session: Session, message: Message) -> TurnEnded:
    """Run a slash command, such as a skill, or else a turn."""
    if not (parsed := Command.parse(message.text)):
        return await session.run(message)
    try:
        command = Command.find(session.commands, parsed[0])
    except ConfigError as error:  # It may be a message, as "/api returns 500" is.
        session.warn(f"{error} The prompt is sent as it stands.")
        return await session.run(message)
    await session.use_model(session.model.name)
    known = len(session.log.entries)
    text = await command.invoke(parsed[1])
    logged = (entry.data for entry in reversed(session.log.entries[known:]))
    return next((each for each in logged if isinstance(each, TurnEnded)), TurnEnded("done", text))
