"""The shell tool. Each command is a new process, started by the supervisor in the sandbox."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from pegboard import (
    Call,
    CallContext,
    Command,
    Effects,
    Json,
    Notice,
    Process,
    PromptLayer,
    RemoteSession,
    ReplPart,
    Result,
    Session,
    Tool,
    ToolError,
    View,
    hookimpl,
    tool,
    view_of,
)
from pegboard_bash._command import jobs_command
from pegboard_bash._input import job_input_for
from pegboard_bash._jobs import Job, Jobs, job_output, job_stop, show_report

__all__: list[str] = []

MAX_COMMAND_BYTES = 900_000
PIECE = 30_000
"""Characters, of up to four bytes each."""
ADVICE = "Give it a longer timeout, or run it in the background."
DETACHED = "The user sent this command to the background, where it runs on."


@dataclass(frozen=True)
class Settings:
    timeout: float = 120
    """Seconds that a command gets, unless the model asks for another time."""
    max_timeout: float = 3600
    shell: str | None = None


def _effects(command: str, escalate: bool | str, **_: object) -> Effects:
    # Models also give a plain yes or no, as a boolean or as text.
    reason = str(escalate).strip()
    if reason.lower() in ("", "false", "no", "none", "null"):
        return Effects(command=command)
    return Effects(
        command=command, escalate=True, reason="" if reason.lower() == "true" else reason
    )


def _shell(session: Session) -> str:
    return session.board.settings(Settings).shell or session.processes.shell


def _in_pieces(command: str) -> list[str]:
    """What follows `-c`. The kernel takes at most 128 KiB in one argument."""
    if (size := len(os.fsencode(command))) > MAX_COMMAND_BYTES:
        raise ToolError("The command is too long: over 900 kB. Write the text to a file instead.")
    if size <= PIECE * 4:
        return [command]
    pieces = [command[start : start + PIECE] for start in range(0, len(command), PIECE)]
    joined = "".join(f"${{{number}}}" for number in range(1, len(pieces) + 1))
    return [f'eval "set --; {joined}"', "bash", *pieces]


def _adapt(arguments: Json) -> Json:
    """Claude Code's and Codex's names."""
    arguments.pop("description", None)
    if "run_in_background" in arguments:
        arguments.setdefault("background", arguments.pop("run_in_background"))
    if isinstance(arguments.get("timeout_ms"), int | float):
        arguments.setdefault("timeout", arguments.pop("timeout_ms") / 1000)
    return arguments


def _show(call: Call, result: Result) -> View | None:
    """What is said here to the model alone becomes a mark."""
    if result.details.get("exit_code", 0) is None:
        usual = view_of(replace(result, text=result.text.removesuffix(ADVICE)))
        return replace(usual, body="", excerpt=len(usual.body))
    started = rf"(?m)^(?:{DETACHED} )?Started job (\d+)\. .*\Z"
    if not result.details and (found := re.search(started, result.text)):
        mark = f"job {found[1]}, in the background"
        return View(folded=True, tail=True, excerpt=found.start(), marks=(mark,))
    return show_report(call, result)


@tool(effects=_effects, adapt=_adapt, show=_show)
async def bash(
    context: CallContext,
    command: str,
    timeout: Annotated[float | None, "seconds"] = None,
    background: Annotated[bool, "return at once, for servers and long jobs"] = False,
    escalate: Annotated[str | bool, "to ask the user to let it out of the sandbox: why"] = False,
    tty: Annotated[bool, "for a debugger, REPL or prompt: a job that takes job_input"] = False,
) -> Result | str:
    """Run a shell command in the working folder. It gets no input; cd and variables do not last."""
    settings = context.session.board.settings(Settings)
    if not command.strip() or "\0" in command:
        raise ToolError("command is empty, or holds a NUL character.")
    if timeout is not None and not timeout > 0:
        raise ToolError("timeout is a number of seconds above 0.")
    argv = [_shell(context.session), "-c", *_in_pieces(command)]
    if (background or tty) and context.own_limits:
        option = "tty" if tty else "background"
        raise ToolError(f"This was approved to run in the foreground only. Leave out {option}.")
    jobs = context.session.state(Jobs)
    if background:
        return (await jobs.start(context, argv, command, timeout, tty)).greeting
    if tty:
        job = await jobs.start(context, argv, command, None, tty)
        return await job.first_report(timeout and min(timeout, settings.max_timeout))

    seconds = min(timeout or settings.timeout, settings.max_timeout)
    outcome = await jobs.run(context, argv, command, seconds)
    if isinstance(outcome, Job):
        return Result(f"{DETACHED} {outcome.greeting}")
    details: Json = {"exit_code": outcome}
    if outcome is None:
        return Result(f"[Stopped after {seconds:g} s]\n{ADVICE}", "error", details=details)
    if command.split()[0] == "sleep" and jobs.running:
        details["waiting"] = True
    if outcome:
        return Result(f"[{Process.describe(outcome)}]", "error", details=details)
    return Result("", details=details)


@hookimpl
def pegboard_tools(session: Session) -> list[Tool]:
    seconds = session.board.settings(Settings).timeout
    limit = f" It is stopped after {seconds:g} s, unless you give a timeout."
    shell = replace(bash, description=bash.description + limit)
    return [shell, job_input_for(session), job_output, job_stop]


@hookimpl
def pegboard_prompt_layers(session: Session) -> list[PromptLayer]:
    shell = _shell(session)
    version = " (version 3.2)" if sys.platform == "darwin" and shell == "/bin/bash" else ""
    return [PromptLayer("shell", f"Shell: {shell}{version}", order=9)]


@hookimpl
@contextmanager
def pegboard_session(session: Session) -> Iterator[None]:
    jobs = session.state(Jobs)
    session.subscribe(jobs.hear)
    if session.log.entries:
        from pegboard_bash._reopening import last_job, what_is_lost

        jobs.last_number, jobs.lost = (
            last_job(session.log.entries),
            what_is_lost(session.log.path()),
        )
        if "$TMPDIR" in jobs.lost and session.interactive:
            session.emit(
                Notice("The agent's files in /tmp ended when this session was last closed.")
            )
    yield
    jobs.is_closing = True
    if (count := jobs.running) and session.interactive and not session.parent:
        session.emit(Notice(f"Stopped {count} background job{'s' if count > 1 else ''}."))


@hookimpl
def pegboard_before_request(session: Session) -> str | None:
    return session.state(Jobs).news()


@hookimpl
def pegboard_before_stop(session: Session) -> str | None:
    return session.state(Jobs).endings()


@hookimpl
def pegboard_repl(session: Session) -> list[ReplPart]:
    from pegboard_bash._repl import part

    return [part(session)]


@hookimpl
def pegboard_commands(session: Session) -> list[Command]:
    about = "list the background jobs, show one or stop it: [N | stop N | stop all]"
    return [Command("jobs", about, partial(jobs_command, session), at_once=True)]


@hookimpl
def pegboard_remote_repl(remote: RemoteSession) -> list[ReplPart]:
    from pegboard_bash._repl import remote_part

    return [remote_part(remote)]


@hookimpl(optionalhook=True)
def pegboard_sharing_commands(session: Session) -> list[Command]:
    about = "let the running command go on as a job, as Ctrl-B does"
    return [Command("background", about, lambda _: session.state(Jobs).detach(), at_once=True)]


@hookimpl(optionalhook=True)
def pegboard_sharing_status(session: Session) -> str:
    return session.state(Jobs).status


@hookimpl(optionalhook=True)
def pegboard_sharing_keep(session: Session) -> bool:
    return bool(session.state(Jobs).running)


@hookimpl
def pegboard_settings() -> type:
    return Settings
