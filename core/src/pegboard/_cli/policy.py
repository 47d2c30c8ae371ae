"""What `pegboard doctor` says of the managed config: the one in force, or a draft of a policy."""

import asyncio
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pegboard._agent.opening import open_session
from pegboard._agent.session import Session
from pegboard._plugins.board import Board, Recipe, loaded, make_board
from pegboard._plugins.installing import extras
from pegboard._plugins.managed import PATH, read_draft
from pegboard._types.errors import ConfigError
from pegboard._types.events import Event, Notice
from pegboard._types.models import Provider
from pegboard._types.supplies import Finding
from pegboard._types.text import suggest


async def policy_findings(session: Session) -> list[Finding]:
    managed = loaded(session.board).managed
    findings = [Finding("file", True, str(PATH))] if managed.in_use else []
    if managed.fetched:
        await asyncio.to_thread(managed.fetched.fetch)
        findings += managed.fetched.findings()
    return [*findings, *_name_findings(session)]


async def draft_findings(board: Board, file: Path) -> list[Finding]:
    """Open a session under the draft, as a new user with no config would, and run no turn."""
    events: list[Event] = []
    try:
        draft = read_draft(file.resolve())
        with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as cwd:
            environ = {k: v for k, v in board.environ.items() if not k.startswith("PEGBOARD_")}
            recipe = Recipe(Path(cwd), environ=environ | {"PEGBOARD_HOME": home}, draft=draft)
            opening = open_session(make_board(recipe), listener=events.append, save=False)
            async with opening as session:
                findings = [Finding("config", True, "A session opens."), *_name_findings(session)]
    except ConfigError as error:
        return [Finding("config", False, str(error))]
    warnings = (each for each in events if isinstance(each, Notice) and each.level == "warning")
    findings += [Finding("warning", False, each.text) for each in warnings]
    if fetched := loaded(board).managed.fetched:
        return [*findings, *fetched.draft_findings(file.read_bytes())]
    return [*findings, Finding("signature", True, f"Not checked, as {PATH} has no [fleet] table.")]


def _name_findings(session: Session) -> Iterator[Finding]:
    """A start does not refuse an unknown name, as another computer may have that plugin."""
    board = loaded(session.board)
    if not board.managed.in_use:
        return
    providers = board.hooks.bound(session=session).by_name("providers", Provider, session.warn)
    known = {"providers": [*providers], "plugins": [plugin.name for plugin in board.plugins]}
    for kind, names in vars(board.managed.allowed).items():
        if names is not None:
            unknown = [name for name in names if name not in (*known.get(kind, names), *extras())]
            problems = (
                f" There is no {name} here.{suggest(name, known[kind])}" for name in unknown
            )
            detail = f"{', '.join(names) or 'none'}.{''.join(problems)}"
            yield Finding(f"allowed.{kind}", not unknown, detail)
    for key in ("model", "fallback_model"):
        provider, _, model = (name := board.managed.fixed(key) or "").partition("/")
        if name and not (model and provider in (*session.providers, *extras())):
            hint = suggest(provider, session.providers)
            yield Finding(key, False, f"{name} names no provider that may be used.{hint}")
