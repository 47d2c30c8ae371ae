"""`/goal`: reading what the user typed, and starting the work."""

import math
import re
import shutil
from dataclasses import replace

from pegboard import Choice, Note, PegboardError, Question, Session, suggest
from pegboard_goal._attempt import prompt
from pegboard_goal._check import run_check
from pegboard_goal._goal import Goal, Standing, seconds_in

USAGE = (
    "/goal [--max-steps N] [--max-time 20m] [--max-cost USD] COMMAND or WORDS\n"
    "For both: /goal --until 'COMMAND' WORDS"
)
OPTIONS = ("--until", "--max-steps", "--max-time", "--max-cost")
CLEARING = ("clear", "off", "stop", "none", "cancel")
SHELL_WORDS = ("cd", "source", ".", "[", "[[", "!", "export", "for", "if")
KINDS = (Choice("c", "a command that must pass"), Choice("w", "a goal in words"))

_OPTION = re.compile(r"""(--[\w-]+)(?:[=\s]\s*(?:"([^"]*)"|'([^']*)'|`([^`]*)`|(\S+)))?\s*""")


async def goal_command(session: Session, argument: str) -> str:
    standing, text = session.state(Standing), argument.strip()
    if not text:
        return f"Goal: {standing.goal}" if standing.goal else f"There is no goal.\n{USAGE}"
    if session.busy:
        raise PegboardError("Stop the turn, or let it end, before changing the goal.")
    if text.lower() in CLEARING:
        return _clear(standing)
    goal, text = _take_options(text)
    if text and goal.command:
        goal = replace(goal, words=text)
    elif text:
        if not (aimed := await _with_aim(session, goal, text)):
            return "No goal was set."
        goal = aimed
    if not (goal.command or goal.words):
        raise PegboardError(f"Give a command, or a goal in words.\n{USAGE}")
    standing.set(goal)
    return await _begin(session, goal)


def _clear(standing: Standing) -> str:
    if not standing.goal:
        return "There is no goal."
    standing.set(None)
    return "The goal is dropped."


async def _begin(session: Session, goal: Goal) -> str:
    if goal.words:
        await session.run(goal.words)
        return ""
    # The model would begin by running it, so this saves a step.
    result = await run_check(session, goal.command)
    if result.status == "denied":
        session.state(Standing).set(None)
        raise PegboardError(f"`{goal.command}` may not run, so it is no goal. {result.text}")
    if result.status == "ok":
        return f"`{goal.command}` passes now. It must still pass after your next request."
    session.log.append(Note(prompt("failed", command=goal.command, output=result.text)))
    await session.run(f"Make `{goal.command}` pass.")
    return ""


def _take_options(text: str) -> tuple[Goal, str]:
    """Not by a shell's rules, as what follows them is prose, or a command to keep as it is."""
    goal = Goal()
    while found := _OPTION.match(text):
        name, value = found[1], "".join(found.groups("")[1:])
        text = text[found.end() :]
        if name not in OPTIONS:
            hint = suggest(name, OPTIONS)
            raise PegboardError(f"/goal has no option {name}.{hint} Put such a goal in quotes.")
        try:
            goal = _with_option(goal, name, value)
        except ValueError:
            raise PegboardError(f"{name} cannot be {value or 'empty'}.\n{USAGE}") from None
    return goal, text


def _with_option(goal: Goal, name: str, value: str) -> Goal:
    if name == "--max-time":
        return replace(goal, seconds=seconds_in(value))
    if name == "--max-steps" and int(value) > 0:
        return replace(goal, steps=int(value))
    if name == "--max-cost" and 0 < (amount := float(value.removeprefix("$"))) < math.inf:
        return replace(goal, dollars=amount)
    if name == "--until" and value.strip():
        return replace(goal, command=value)
    raise ValueError(value)


async def _with_aim(session: Session, goal: Goal, text: str) -> Goal | None:
    """The goal with the text as its command or its words. None if the user would not say which."""
    if found := re.fullmatch(r"`([^`]+)`", text):
        return replace(goal, command=found[1].strip())
    if found := re.fullmatch(r'["“]([^"“”]+)["”]', text):
        return replace(goal, words=found[1].strip())
    first, *rest = text.split()
    has_option = bool(rest) and re.match(r"--?\w", rest[0]) is not None
    is_program = _is_program(session, first)
    if not (is_program or has_option):
        return replace(goal, words=text)
    if is_program and (has_option or not rest):
        return replace(goal, command=text)
    # Only the user can tell `make test` from `make it faster`.
    if not session.interactive:
        raise PegboardError("Is that a command? Put one in backticks, and words in double quotes.")
    if not (answer := await session.ask(Question("Which kind of goal is that?", KINDS))):
        return None
    return replace(goal, command=text) if answer.key == "c" else replace(goal, words=text)


def _is_program(session: Session, word: str) -> bool:
    if word in SHELL_WORDS or re.match(r"\w+=|\(|\.*/", word):
        return True
    name = str(session.cwd / word) if "/" in word else word
    return shutil.which(name, path=session.processes.environ.get("PATH")) is not None
