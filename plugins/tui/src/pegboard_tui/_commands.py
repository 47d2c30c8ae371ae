"""The slash commands that need a terminal."""

import asyncio
import base64
import os
from collections import deque
from collections.abc import Callable
from functools import partial

from pegboard import (
    Action,
    Call,
    CallOutput,
    CallStarted,
    Catalog,
    Command,
    ConfigError,
    Effects,
    Entry,
    Event,
    JoinedSession,
    Message,
    Note,
    PegboardError,
    Process,
    Repl,
    Result,
    Session,
    View,
    call_blocking,
    find_program,
)
from pegboard_tui._keys import describe_keys

ShowOutput = Callable[[str, int], None]
"""Gets the output and the exit status of a command of the user's own."""

TYPED = "typed"  # The id of such a command's call.
NO_ANSWER = "There is no answer to copy yet."
MIN_ID = 6
LISTED = 20
CLIPBOARDS = {
    "WAYLAND_DISPLAY": ["wl-copy"],
    "DISPLAY": ["xclip", "-selection", "clipboard"],
    "TERM_PROGRAM": ["pbcopy"],
}


def commands(session: Session, repl: Repl) -> list[Command]:
    found = [
        Command("new", "start a new session", lambda _: repl.switch(None)),
        Command("clear", "start a new session on a clear screen", partial(_clear, repl)),
        Command("copy", "copy the last answer", partial(_copy, session, repl)),
        Command("keys", "list the keys", lambda _: describe_keys(session.board), at_once=True),
        *_status_and_shell(session, partial(_print_output, repl)),
    ]
    if catalog := session.board.service(Catalog):
        browse = partial(_sessions, session, repl, catalog)
        found.append(Command("sessions", "browse, resume or fork a session", browse))
        resume = partial(_resume, session, repl, catalog)
        found.append(Command("resume", "go back to an earlier session: [ID or WORDS]", resume))
    return found


def commands_for_joined(session: Session) -> list[Command]:
    """For a terminal of another process, which can be sent only events and text."""

    def show(output: str, status: int) -> None:
        """As a result, which also ends the call that every window shows as running."""
        view = View(output, marks=(_ending(status),) if status else ())
        session.emit(Result(output, "error" if status else "ok", call_id=TYPED, view=view))

    found = _status_and_shell(session, show)
    if catalog := session.board.service(Catalog):
        found.append(
            Command("sessions", "list sessions: [WORDS]", partial(_list, session, catalog))
        )
    return found


def _status_and_shell(session: Session, show: ShowOutput) -> list[Command]:
    shell = partial(_shell, session, show)
    return [
        Command("status", "show this session's settings", partial(_status, session), at_once=True),
        Command("shell", "run a command and share its output: !COMMAND", shell, prefix="!"),
    ]


async def _list(session: Session, catalog: Catalog, words: str) -> str:
    stored = await call_blocking(catalog.list_sessions, session.cwd, words)
    lines = [f"{each.id}  {each.title}" for each in stored if not (each.subagent or each.archived)]
    more = [f"… and {len(lines) - LISTED} older ones"] if len(lines) > LISTED else []
    return "\n".join([*lines[:LISTED], *more]) or "There is no such session."


def _clear(repl: Repl, argument: str) -> None:
    """What is on screen scrolls away. Erasing it would leave a hole in the scrollback."""
    output = repl.app.output
    repl.app.renderer.erase()
    output.write_raw("\n" * output.get_size().rows)
    output.cursor_goto(0, 0)
    output.flush()
    repl.switch(None)


async def _resume(session: Session, repl: Repl, catalog: Catalog, words: str) -> None:
    try:
        # A short word could be the start of an id by chance, so a search for it comes first.
        is_id = len(words) >= MIN_ID or not await call_blocking(
            catalog.list_sessions, session.cwd, words
        )
        found = await call_blocking(catalog.describe_session, words) if words and is_id else None
    except ConfigError:
        found = None
    if found is None:
        await _sessions(session, repl, catalog, words)
    elif found.id != session.id:
        repl.switch(found.id)


async def _sessions(session: Session, repl: Repl, catalog: Catalog, search: str) -> None:
    from pegboard_tui._browser import browse

    chosen = await browse(session, catalog, search)
    if chosen and chosen != session.id:
        repl.switch(chosen)


def _status(session: Session, argument: str) -> str:
    policy, usage, window = session.limits.in_force, session.log.usage, session.model.context_window
    rows = {
        "Session": session.id,
        "Folder": f"{session.cwd} ({_trust(session)})",
        "Model": session.model.name or "none",
        "Approval": session.approval,
        "Sandbox": session.limits.mode,
        "Writable": ", ".join(map(str, policy.writable)) or "nothing" if policy else "everything",
        "Network": "off" if policy and not policy.network else "on",
        "Context": f"{session.context_size:,} of {f'{window:,}' if window else 'unknown'} tokens",
        "Used": f"{usage.input:,} tokens in, {usage.output:,} out",
        "Config": str(session.board.folders.config / "config.toml"),
    }
    return "\n".join(f"{name:9} {value}" for name, value in rows.items())


def _trust(session: Session) -> str:
    if session.board.trusted:
        return "trusted"
    files = ", ".join(session.board.trusted_files)
    return f"trusted in part: {files}" if files else "not trusted"


async def _copy(session: Session, repl: Repl, argument: str) -> str:
    answers = [each.text for each in session.messages if each.role == "assistant" and each.text]
    if not answers:
        raise PegboardError(NO_ANSWER)
    data, environ = answers[-1].encode(), session.board.environ
    for variable, (name, *options) in CLIPBOARDS.items():
        program = find_program(name, os.get_exec_path(environ), session.limits.policy.can_write)
        if program and variable in environ:
            process = await session.processes.start(
                [program, *options], pipes=True, unconfined=True
            )
            assert process.stdin is not None
            process.stdin.write(data)
            process.stdin.close()
            if await process.wait() == 0:
                return "Copied the last answer."
    return _copy_through_terminal(repl, data)


def copy_for_joined(joined: JoinedSession, repl: Repl) -> Command:
    answers = deque[str](maxlen=1)

    def hear(event: Event) -> None:
        match event:
            case Entry(data=Message(role="assistant", text=text)) if text:
                answers.append(text)

    def copy(argument: str) -> str:
        if not answers:
            raise PegboardError(NO_ANSWER)
        return _copy_through_terminal(repl, answers[0].encode())

    joined.subscribe(hear)
    return Command("copy", "copy the last answer", copy)


def _copy_through_terminal(repl: Repl, data: bytes) -> str:
    repl.app.output.write_raw(f"\x1b]52;c;{base64.b64encode(data).decode()}\a")
    repl.app.output.flush()
    return "Asked the terminal to copy the last answer."


async def _shell(session: Session, show: ShowOutput, command: str) -> None:
    """The user's own command, so it runs as it would in their shell: unasked and unconfined."""
    if not command:
        raise PegboardError("Give a command, as in !git status")
    call, output = Call("bash", {"command": command}, TYPED), session.capture()
    session.emit(CallStarted(Action(call, Effects(command=command))))

    def write(data: bytes) -> None:
        output.write(data)
        session.emit(CallOutput(call.id, data[-2000:].decode(errors="replace")))

    async def share(ending: str) -> str:
        text = (output.take().rstrip("\n") or "(no output)") + ending
        shared = (await session.rewritten(call, Result(text))).text
        session.log.append(Note(f"The user ran this command themselves:\n$ {command}\n{shared}"))
        return text

    argv = [session.board.environ.get("SHELL", "/bin/sh"), "-c", command]
    try:
        status = await (await session.processes.start(argv, unconfined=True)).communicate(write)
    except asyncio.CancelledError:
        session.emit(Result(await share("\n[Interrupted]"), "interrupted", call_id=call.id))
        raise
    ending = f"\n[{Process.describe(status)}]" if status else ""
    show((await share(ending)).removesuffix(ending), status or 0)


def _print_output(repl: Repl, output: str, status: int) -> None:
    repl.say(output)
    if status:
        repl.say(_ending(status), "red")


def _ending(status: int) -> str:
    return Process.describe(status).replace("Exit status", "exit")
