"""Which hooks there are: those of the config, of a trusted project, and of packs. They add up."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pegboard import Board, ConfigError, Layer, Session
from pegboard_setup import (
    CLAUDE_SETTINGS,
    Pack,
    ShellHook,
    not_used,
    packs,
    read_hooks,
    reads_other_agents,
)
from pegboard_text import JsonFile, read_json

CODEX_HOOKS = ".codex/hooks.json"


@dataclass(frozen=True)
class Settings:
    on: tuple[ShellHook, ...] = ()
    """The hooks. Those of every layer run."""


class Found(NamedTuple):
    hook: ShellHook
    pack: Pack | None = None


def top_session(session: Session) -> Session:
    """The user's own. To a hook, a sub-agent's work is a part of it."""
    while session.parent:
        session = session.parent
    return session


def project_sources(board: Board) -> list[str]:
    return [*CLAUDE_SETTINGS, CODEX_HOOKS] if reads_other_agents(board) else []


def find_hooks(session: Session) -> list[Found]:
    board = session.board
    found = [Found(hook) for layer in board.layers for hook in _configured(board, layer)]
    files = list(_project_files(session))
    if not any(file.values.get("disableAllHooks") is True for _, file in files):
        for name, file in files:
            found += map(Found, _read(session, name, file, file.values.get("hooks") or {}))
    for pack in packs(board):
        for source, file in pack.tables("hooks", lambda text: _warn(session, text)):
            table = file.values.get("hooks", file.values)
            found += [Found(hook, pack) for hook in _read(session, source, file, table, pack)]
    return found


def _configured(board: Board, layer: Layer) -> tuple[ShellHook, ...]:
    """The merged config has only the last layer's list, and a project must not drop your hooks."""
    if not (tables := layer.values.get("plugins", {}).get("hooks", {}).get("on")):
        return ()
    from pydantic import TypeAdapter, ValidationError

    place = layer.place("plugins", "hooks", "on")
    try:
        hooks = TypeAdapter(tuple[ShellHook, ...]).validate_python(tables)
    except ValidationError as error:
        raise ConfigError(f"{place}: {error.errors()[0]['msg']}.") from error
    is_users = layer.source == str(board.folders.config / "config.toml")
    if not (is_users or all(hook.sandbox for hook in hooks)):
        raise ConfigError(f"{place}: only a hook in your own config.toml may leave the sandbox.")
    return hooks


def _project_files(session: Session) -> Iterator[tuple[str, JsonFile]]:
    board = session.board
    for name in project_sources(board):
        try:
            yield name, read_json(board.trusted_files.get(name, b""))
        except ValueError as error:
            raise ConfigError(f"{board.project / name}: {error}.") from error


def _read(
    session: Session, source: str, file: JsonFile, table: object, pack: Pack | None = None
) -> list[ShellHook]:
    """A mistake stops Pegboard, as the hook that it spoils may be a guard."""
    try:
        hooks, unused = read_hooks(table)
    except ValueError as error:
        line = file.line("hooks", str(error).partition(" ")[0].rstrip(":"))
        way_out = f" To go on without it, run: pegboard plugins remove {pack.name}" if pack else ""
        raise ConfigError(f"{source}: line {line}: {error}.{way_out}") from error
    for what, why in unused.items():
        not_used(session, f"{what} in {f'the {pack.name} pack' if pack else source}", why)
    return hooks


def _warn(session: Session, text: str) -> None:
    if not session.parent:
        session.warn(text)
