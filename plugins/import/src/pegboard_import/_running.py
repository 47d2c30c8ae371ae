"""The preview, the question and the bringing, at a shell and at the REPL."""

import asyncio
from collections.abc import Iterator, Sequence

from pegboard import (
    YES_OR_NO,
    Board,
    ConfigError,
    PegboardError,
    Question,
    Repl,
    Session,
    printable,
)
from pegboard_import import _claude, _codex
from pegboard_import._items import Item, guarded, reason
from pegboard_import._theirs import label
from pegboard_setup import users_folder

AGENTS = {"claude": ("Claude Code", _claude.find), "codex": ("Codex", _codex.find)}
QUESTION = "Bring these over?"
NOTHING_NEW, NOTHING_CHANGED = "There is nothing to bring over.", "Nothing was changed."


def offers(board: Board, agents: Sequence[str]) -> Iterator[str]:
    for agent in agents:
        if any(item.bring for item in _find(board, agent)):
            yield (
                f"You have a set-up for {AGENTS[agent][0]}, whose rules do not hold here yet. "
                f"To preview it and bring it over, type /import {agent}, or later run: "
                f"pegboard import {agent}"
            )


def at_shell(board: Board, agent: str) -> int:
    items = list(_find(board, agent))
    print(_preview(board, agent, items), end="\n\n", flush=True)
    failures = []
    if not any(item.bring for item in items):
        print(NOTHING_NEW)
    elif not _agrees(board):
        print(NOTHING_CHANGED)
        return 1
    else:
        failures = _bring(items)
        print(_summary(items, failures, "They are used from the next start."))
    return int(bool(failures) or any(item.outcome == "fault" for item in items))


async def at_repl(session: Session, repl: Repl, agent: str) -> str:
    if agent not in AGENTS:
        raise PegboardError("Type /import claude or /import codex.")
    items = await asyncio.to_thread(lambda: list(_find(session.board, agent)))
    repl.say(_preview(session.board, agent, items))
    if not any(item.bring for item in items):
        return NOTHING_NEW
    answer = await session.ask(Question(QUESTION, YES_OR_NO))
    if not answer or answer.key != "y":
        return NOTHING_CHANGED
    return _summary(items, await asyncio.to_thread(_bring, items), "To use them now: /reload")


def _find(board: Board, agent: str) -> Iterator[Item]:
    return guarded(f"the rest of {users_folder(board, agent)}", AGENTS[agent][1](board))


def _agrees(board: Board) -> bool:
    """Only the flag agrees: `yes` in a config file is about the agent's calls."""
    if any(layer.source == "--yes" for layer in board.layers):
        return True
    try:
        return input(f"{QUESTION} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        print()
        raise ConfigError(
            "Nobody answered, so nothing was changed. To agree, pass --yes."
        ) from None


def _bring(items: Sequence[Item]) -> list[Item]:
    """One that fails does not stop the others. Returns those that did."""
    failures = []
    for item in items:
        try:
            if item.bring:
                item.bring()
        except (ValueError, OSError, PegboardError) as error:
            failures.append(Item(item.what, "fault", reason(error)))
    return failures


def _preview(board: Board, agent: str, items: Sequence[Item]) -> str:
    title = f"{AGENTS[agent][0]} in {label(board, users_folder(board, agent))}"
    if not items:
        return printable(f"No set-up was found for {title}.")
    by_reason: dict[str, list[str]] = {}
    for item in items:
        if item.outcome == "left":
            by_reason.setdefault(item.detail, []).append(item.what)
    sections = {
        "To bring over:": [_line(item) for item in items if item.outcome == "new"],
        "In Pegboard already:": [_line(item) for item in items if item.outcome == "there"],
        "Not brought:": [f"{', '.join(names)}: {why}" for why, names in by_reason.items()],
        "Not brought, until it is mended:": [_line(i) for i in items if i.outcome == "fault"],
    }
    parts = [_section(heading, lines) for heading, lines in sections.items() if lines]
    return "\n\n".join([printable(f"Your set-up for {title}"), *parts])


def _summary(items: Sequence[Item], failures: Sequence[Item], advice: str) -> str:
    count = sum(1 for item in items if item.bring)
    failed = [_section("These failed:", [_line(item) for item in failures])] if failures else []
    return "\n".join([*failed, f"Brought over {count - len(failures)} of {count}. {advice}"])


def _line(item: Item) -> str:
    return f"{item.what}: {item.detail}" if item.detail else item.what


def _section(heading: str, lines: Sequence[str]) -> str:
    """Each stays one line, so that a file's text cannot pass for ours."""
    return "\n".join([heading, *("  " + printable(line).replace("\n", "\\n") for line in lines)])
