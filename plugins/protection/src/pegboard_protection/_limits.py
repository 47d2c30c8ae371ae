"""Putting what the agent may not read or write in the session's limits."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import pegboard
from pegboard import Board, ConfigError, Session
from pegboard_guards import PathGlob, home_folder, path_denials
from pegboard_protection._settings import setting
from pegboard_protection._state import State

T = TypeVar("T")

ENV_FILES = r".*/\.env(?:\.(?!(?:[^/]*\.)?(?:example|sample|template|dist)$)[^/]*)?"
PROTECTED_NAMES = (".git", ".pegboard", ".mcp.json")
CREDENTIALS = (
    *(".ssh", ".gnupg", ".netrc", ".git-credentials", ".config/git/credentials", ".config/gh"),
    *(".aws", ".azure", ".config/gcloud", ".oci", ".config/doctl", ".kube", ".config/rclone"),
    *(".docker/config.json", ".terraform.d/credentials.tfrc.json", ".vault-token", ".pgpass"),
    *(".pypirc", ".cargo/credentials.toml", ".cache/huggingface/token", ".password-store"),
    *(
        ".local/share/keyrings",
        "Library/Keychains",
        ".codex/auth.json",
        ".claude/.credentials.json",
    ),
)


def is_env_file(path: Path) -> bool:
    return bool(re.fullmatch(ENV_FILES, path.as_posix(), re.DOTALL))


def follow_config(session: Session, *, again: bool = False) -> None:
    """Set the limits from the config: at first, and again whenever the config has changed."""
    state = session.state(State)
    if state.board is session.board and not again:
        return
    if session.parent and not state.board:
        state.revealed = list(session.parent.state(State).revealed)
    denials = path_denials(session.board)
    state.unreadable = [rule for rule in denials if rule.kind == "read"]
    state.unwritable = [rule for rule in denials if rule.kind == "write"]
    _remove_added(session)
    _apply_defaults(session)
    _apply_denials(session)
    protect_what_exists(session)
    state.board = session.board


def _add(session: Session, **fields: Iterable[object]) -> None:
    """Extend the limits until the config changes. What a parent session put there stays then."""
    for field, items in fields.items():
        present: Any = getattr(session.limits.policy, field)
        if new := tuple(each for each in dict.fromkeys(items) if each not in present):
            session.limits.policy = replace(session.limits.policy, **{field: present + new})
            session.state(State).added.setdefault(field, set()).update(new)


def _remove_added(session: Session) -> None:
    """Undo `_add`, and drop the pattern for .env files, whose exceptions may have changed."""
    policy, added = session.limits.policy, session.state(State).added
    patterns = tuple(each for each in policy.hidden_files if not each.endswith(ENV_FILES))
    policy = replace(policy, hidden_files=patterns)
    for field, items in added.items():
        kept: Any = tuple(each for each in getattr(policy, field) if each not in items)
        policy = replace(policy, **{field: kept})
    session.limits.policy = policy
    added.clear()


def _apply_defaults(session: Session) -> None:
    """Hide credentials, .env files and Pegboard's folders, and protect its settings and code."""
    board, policy, state = session.board, session.limits.policy, session.state(State)
    folders, reveal = board.folders, _revealing_globs(board)
    own = _real([folders.config, folders.data, folders.cache])
    for folder in (folders.cache / "output", *filter(policy.can_write, own)):
        with suppress(OSError):  # A backend can show or cover only what exists.
            folder.mkdir(parents=True, exist_ok=True)
    revealed = [path for path in _literal(reveal) if not state.denies_reading(path)]
    credentials = _real(home_folder(board) / name for name in CREDENTIALS)
    exceptions = [glob.expression for glob in reveal]
    exceptions += [re.escape(path.as_posix()) for path in (*state.revealed, *state.fixtures)]
    skills = [folders.config / "skills", folders.data / "skills"]
    settings = [board.project / ".pegboard", session.cwd / ".pegboard"]
    shown = [path for path in policy.visible if not state.denies_reading(path)]

    session.limits.policy = replace(
        policy,
        read_only=_unique(
            *policy.read_only, *own, *_real([*settings, sys.prefix, sys.base_prefix])
        ),
        hidden=_unique(
            *policy.hidden, *own, *(path for path in credentials if path not in revealed)
        ),
        visible=_unique(*shown, *_real([folders.cache / "output", *skills]), *revealed),
        hidden_files=(*policy.hidden_files, "".join(f"(?!{e}$)" for e in exceptions) + ENV_FILES),
    )
    if session.cwd != board.project and session.cwd.is_relative_to(board.project):
        _add(session, searched=[board.project])  # Its other packages have .env files too.


def _revealing_globs(board: Board) -> list[PathGlob]:
    globs = []
    for text in setting(board, "reveal"):
        try:
            globs.append(PathGlob(board, text))
        except ValueError as error:
            raise ConfigError(f"reveal cannot hold {text!r}: {error}.") from error
    return globs


def _apply_denials(session: Session) -> None:
    """An unwritable path without wildcards is left to `protect_what_exists`."""
    state = session.state(State)
    for rules, field in ((state.unreadable, "hidden_files"), (state.unwritable, "read_only_files")):
        for glob in (rule.glob for rule in rules if rule.glob.wildcards):
            _add(session, **{field: [glob.expression]}, searched=[glob.start] if glob.start else [])
    _add(session, hidden=_literal(rule.glob for rule in state.unreadable))


def warn_if_exposed(session: Session) -> None:
    if session.limits.policy.can_write(source := Path(pegboard.__file__).resolve().parent):
        session.warn(f"The agent can change Pegboard's own code, in {source}.")


def protect_what_exists(session: Session) -> None:
    """Make `.git` and the like read-only once they exist.

    To protect a missing path, a sandbox would put an empty folder there, which misleads programs.
    """
    policy, added = session.limits.policy, session.state(State).added
    if gone := {path for path in added.get("read_only", ()) if not os.path.exists(path)}:
        added["read_only"] -= gone
        kept = tuple(path for path in policy.read_only if path not in gone)
        session.limits.policy = replace(policy, read_only=kept)
    declared = (each.path.rstrip("/") for each in session.board.project_files if each.needs_trust)
    names = [*PROTECTED_NAMES, *(name for name in declared if not name.startswith(".pegboard/"))]
    wanted = [os.path.join(root, name) for root in policy.writable for name in names]
    wanted += map(str, _literal(rule.glob for rule in session.state(State).unwritable))
    known = set(map(str, session.limits.policy.read_only))
    if new := [path for path in wanted if path not in known and os.path.exists(path)]:
        _add(session, read_only=_real(new))
    # A link named .env would otherwise lead the file tools to a name that no pattern hides.
    link = session.cwd / ".env"
    if link.is_symlink() and not policy.can_read(link):
        revealed = session.state(State).revealed
        _add(session, hidden=[path for path in _real([link]) if path not in revealed])


def _literal(globs: Iterable[PathGlob]) -> list[Path]:
    """The paths of those globs that have no wildcard."""
    return [glob.start for glob in globs if glob.start and not glob.wildcards]


def _real(paths: Iterable[str | Path]) -> list[Path]:
    return list(dict.fromkeys(Path(os.path.realpath(path)) for path in paths))


def _unique(*items: T) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))
