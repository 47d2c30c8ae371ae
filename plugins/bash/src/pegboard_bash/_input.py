"""`job_input`. Policies judge what is typed as they would the command that does the same."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

from pegboard import (
    Call,
    CallContext,
    Effects,
    Result,
    SandboxPolicy,
    Session,
    Tool,
    ToolError,
    tool,
)
from pegboard_bash._jobs import PROMPT_SECONDS, Job, Jobs, show_report
from pegboard_bash._terminal import Terminal

MAX_LINES = 200
MAX_LINE_BYTES = 4000 if sys.platform == "linux" else 1000
"""A terminal drops the rest of a longer line."""
KEYS = {"^C": "\x03", "^D": "\x04", "\x03": "\x03", "\x04": "\x04"}
CONTROL = re.compile("[\0-\t\v-\x1f\x7f-\x9f]")
SHELL = re.compile(r"(.*/)?-?(sh|bash|dash|zsh|ksh|ash|fish|t?csh)")


def job_input_for(session: Session) -> Tool:
    return replace(job_input, effects=partial(_effects, session))


def _title(call: Call) -> str:
    """All the lines, where a summary would have only the first."""
    typed = " ⏎ ".join(str(call.arguments.get("text", "")).splitlines())
    return f"{call.name} {call.arguments.get('job', '')}: {typed}"


@tool(title=_title, show=show_report)
async def job_input(
    context: CallContext, job: int, text: Annotated[str, "Enter is added. Or ^C or ^D alone"]
) -> Result:
    """Type into a tty job, and get its output once it waits again."""
    found, terminal = _open_job(context.session, job)
    text, effects = _checked(text), context.action.effects
    entries = [KEYS[text]] if text in KEYS else [f"{line}\r" for line in text.split("\n")]
    sign, typed = None, 0
    # A line at a time, as many programs discard what is typed ahead of their prompt.
    while typed < len(entries) and (sign or not typed):
        if effects.command != effects.typed and _has_shell(found, terminal):
            break  # One has started since the text was judged.
        terminal.type(entries[typed])
        typed += 1
        sign = await found.wait(PROMPT_SECONDS)
    result = found.report(sign)
    if typed < len(entries):
        left = f"[Only {typed} of the {len(entries)} lines were typed.]"
        return replace(result, text=f"{result.text}\n{left}")
    return result


def _effects(session: Session, job: int, text: str) -> Effects:
    found, terminal = _open_job(session, job)
    text = "" if (text := _checked(text)) in KEYS else text
    command = text if _has_shell(found, terminal) else _with_input(found.command, text)
    return Effects(command=command, typed=text, escalate=found.escalated)


def _with_input(command: str, text: str) -> str:
    """The command line that would give a program this text."""
    mark = "INPUT"
    while mark in text:
        mark += "_"
    if re.search(r"[\n#;&|]", command):
        command = f"( {command}\n)"
    return f"{command} <<'{mark}'\n{text}\n{mark}\n"


def _open_job(session: Session, number: int) -> tuple[Job, Terminal]:
    job = session.state(Jobs).find(number)
    if not job.terminal:
        raise ToolError(f"Job {number} has no terminal. Start it again with tty=true.")
    if job.ended.done():
        raise ToolError(f"Job {number} has ended, so nothing was typed.\n{job.report().text}")
    if not job.escalated and _is_stricter(session.limits.in_force, job.limits):
        raise ToolError(
            f"The sandbox is stricter now than when job {number} started, so it takes no more "
            "input. Stop it, and start it again."
        )
    return job, job.terminal


def _is_stricter(now: SandboxPolicy | None, then: SandboxPolicy | None) -> bool:
    if now is None or then is None:
        return now is not None

    def bans(policy: SandboxPolicy) -> set[object]:
        return {*policy.hidden, *policy.hidden_files, *policy.read_only, *policy.read_only_files}

    writes_less = not {*then.writable} <= {*now.writable}
    return writes_less or (then.network and not now.network) or not bans(now) <= bans(then)


def _checked(text: str) -> str:
    """Without its last Enter. No key may edit a line, or what runs would not be what was judged."""
    text = re.sub(r"\r\n?", "\n", text).removesuffix("\n")
    if text not in KEYS and (control := CONTROL.search(text)):
        raise ToolError(
            f"Nothing was typed: text holds the control key {control[0]!a}. Indent with spaces. "
            "The only keys are ^C and ^D, each as the whole text."
        )
    lines = text.encode(errors="replace").split(b"\n")
    if len(lines) > MAX_LINES or max(map(len, lines)) > MAX_LINE_BYTES:
        raise ToolError(
            f"Nothing was typed: the most is {MAX_LINES} lines of {MAX_LINE_BYTES} bytes. "
            "Write the text to a file instead."
        )
    return text


def _has_shell(job: Job, terminal: Terminal) -> bool:
    """Whether a shell reads commands from the terminal, or will when the program above it ends."""
    started = [part.split() for part in re.split(r"[\n;&|()]|\bexec\b", job.command)]
    return any(map(_reads_commands, [*started, *terminal.programs()]))


def _reads_commands(words: Sequence[str]) -> bool:
    """A shell does, unless it was given a script."""
    if not (words and SHELL.fullmatch(words[0])):
        return False
    arguments = " ".join(words[1:])
    if re.match(r"-\w*c\w* ", arguments):
        return False
    operands = re.sub(r"(--rcfile|--init-file|[-+]\w*[oO]) \S+|(?<!\S)[-+]\S*", "", arguments)
    return bool(re.search(r"(?<!\S)-\w*[is]|/dev/", arguments)) or not operands.strip()
