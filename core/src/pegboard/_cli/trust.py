"""`pegboard trust`, and the one question that the REPL asks in a folder with its own settings."""

import sys
from argparse import ArgumentParser, Namespace

from pegboard._cli.subcommand import Subcommand
from pegboard._plugins.board import Board
from pegboard._plugins.trust import Trust
from pegboard._types.text import printable

MAX_SHOWN_CHARS = 4000
MEANINGS = {
    ".mcp.json": "starts these servers, outside the sandbox",
    ".pegboard/config.toml": "may change the model's address, sandbox and approvals",
    ".pegboard/rules/": "decides which commands run without asking",
    ".pegboard/agents/": "defines an agent, with its own tools and rules",
    ".pegboard/commands/": "adds a slash command",
}


def offer_trust(board: Board) -> bool:
    """Ask, unless these very files were answered for. True if they are now trusted."""
    trust = board._trust
    if board.trusted or not trust.files or trust.declined:
        return False
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return False
    news = "have changed since you trusted them" if trust.changed else "are not trusted yet"
    print(printable(f"The settings in {trust.project} {news}.\n\n{_describe(trust)}"))
    try:
        agreed = input("Trust them? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
    trust.save(agreed)
    return agreed


def _describe(trust: Trust) -> str:
    parts = []
    for name, data in trust.files.items():
        meaning = next((f" {text}" for key, text in MEANINGS.items() if name.startswith(key)), "")
        text = data.decode("utf-8-sig", errors="replace")
        lines = [f"  | {line}" for line in text[:MAX_SHOWN_CHARS].splitlines() if line.strip()]
        if len(text) > MAX_SHOWN_CHARS:
            lines.append(f"  {len(text) - MAX_SHOWN_CHARS:,} more characters: read the file first.")
        parts.append("\n".join([f"{name}{meaning}:", *lines, ""]))
    return "\n".join(parts)


def _arguments(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--show", action="store_true", help="show the settings, and change nothing")
    which.add_argument("--revoke", action="store_true", help="stop trusting them")


def _run(board: Board, arguments: Namespace) -> None:
    trust = board._trust
    if not arguments.show:
        trust.save(not arguments.revoke)
    if trust.files and not arguments.revoke:
        print(printable(_describe(trust)))
    state = "trusted until its settings change" if trust.granted else "not trusted"
    print(printable(f"{trust.project} is {state}. {trust.problem}".strip()))


TRUST = Subcommand("trust", "trust this folder's own settings", _run, _arguments)
