"""The slash commands that need a terminal."""

import asyncio
import base64
import os
from functools import partial

from pegboard import (
    Action,
    Call,
    CallOutput,
    CallStarted,
    Catalog,
    Command,
    Effects,
    Note,
    PegboardError,
    Process,
    Repl,
    Result,
    Session,
    find_program,
)
from pegboard_tui._keys import describe_keys

CLIPBOARDS = {
    "WAYLAND_DISPLAY": ["wl-copy"],
    "DISPLAY": ["xclip", "-selection", "clipboard"],
    "TERM_PROGRAM": ["pbcopy"],
}


def commands(session: Session, repl: Repl) -> list[Command]:
    shell = partial(_shell, session)
    found = [
        Command("new", "start a new session", lambda _: repl.switch(None)),
        Command("clear", "the same as /new", lambda _: repl.switch(None)),
        Command("copy", "copy the last answer", partial(_copy, session, repl)),
        Command("status", "show this session's settings", partial(_status, session)),
        Command("keys", "list the keys", lambda _: describe_keys(session)),
        Command("shell", "run a command and share its output: !COMMAND", shell, prefix="!"),
    ]
    if catalog := session.board.service(Catalog):
        browse = partial(_sessions, session, repl, catalog)
        found.append(Command("sessions", "browse, resume or fork a session", browse))
    return found


async def _sessions(session: Session, repl: Repl, catalog: Catalog, search: str) -> None:
    from pegboard_tui._browser import browse

    chosen = await browse(session, catalog, search)
    if chosen and chosen != session.id:
        repl.switch(chosen)


def _status(session: Session, argument: str) -> str:
    policy, usage, window = session.limits.in_force, session.log.usage, session.model.context_window
    rows = {
        "Session": session.id,
        "Folder": f"{session.cwd} ({'trusted' if session.board.trusted else 'not trusted'})",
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


async def _copy(session: Session, repl: Repl, argument: str) -> str:
    answers = [each.text for each in session.messages if each.role == "assistant" and each.text]
    if not answers:
        raise PegboardError("There is no answer to copy yet.")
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
    repl.app.output.write_raw(f"\x1b]52;c;{base64.b64encode(data).decode()}\a")
    repl.app.output.flush()
    return "Asked the terminal to copy the last answer."


async def _shell(session: Session, command: str) -> str:
    """The user's own command, so it runs as it would in their shell: unasked and unconfined."""
    if not command:
        raise PegboardError("Give a command, as in !git status")
    call, output = Call("bash", {"command": command}, "typed"), session.capture()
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
    return await share(f"\n[{Process.describe(status)}]" if status else "")
