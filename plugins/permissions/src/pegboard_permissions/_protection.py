"""What the agent may not read or write, whatever the approval mode."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

import pegboard
from pegboard import Session
from pegboard_permissions import _globs
from pegboard_permissions._rules import Kind
from pegboard_permissions._settings import Settings
from pegboard_permissions._state import ANSWER, State, load_rules, rules_of

T = TypeVar("T")

ENV_FILES = r".*/\.env(?:\.(?!(?:[^/]*\.)?(?:example|sample|template|dist)$)[^/]*)?"
OWN_NAMES = (".git", ".pegboard", ".mcp.json")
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
    """Read the rules and set the limits: at first, and again whenever the config has changed."""
    state = session.state(State)
    if state.board is session.board and not again:
        return
    earlier = session.parent.state(State) if session.parent and not state.board else state
    answers = [rule for rule in earlier.rules if rule.source == ANSWER]
    state.rules = [*load_rules(session.board), *answers]
    state.revealed = list(earlier.revealed)
    _lift(session)
    _protect(session)
    _enforce_denials(session)
    protect_what_exists(session)
    state.board = session.board


def _lift(session: Session) -> None:
    """Take out what the rules and `reveal` put in the limits. What still holds is then put back."""
    policy, added = session.limits.policy, session.state(State).added
    patterns = tuple(each for each in policy.hidden_files if not each.endswith(ENV_FILES))
    policy = replace(policy, hidden_files=patterns)
    for field, items in added.items():
        kept: Any = tuple(each for each in getattr(policy, field) if each not in items)
        policy = replace(policy, **{field: kept})
    session.limits.policy = policy
    added.clear()


def _add(session: Session, **fields: Iterable[object]) -> None:
    """Extend the limits until `_lift`. What is there already, as from a parent, then stays."""
    for field, items in fields.items():
        present: Any = getattr(session.limits.policy, field)
        if new := tuple(each for each in dict.fromkeys(items) if each not in present):
            session.limits.policy = replace(session.limits.policy, **{field: present + new})
            session.state(State).added.setdefault(field, set()).update(new)


def _protect(session: Session) -> None:
    board, policy, state = session.board, session.limits.policy, session.state(State)
    folders, reveal = board.folders, board.settings(Settings).reveal
    own = _real([folders.config, folders.data, folders.cache])
    for folder in (folders.cache / "output", *filter(policy.can_write, own)):
        with suppress(OSError):  # A backend can show or cover only what exists.
            folder.mkdir(parents=True, exist_ok=True)
    denials = list(rules_of(session, "deny", "read"))
    revealed = [p for p in _literal(session, reveal) if not any(r.matches_path(p) for r in denials)]
    credentials = _real(_globs.home(board) / name for name in CREDENTIALS)
    exceptions = [_globs.expression(glob, board) for glob in reveal]
    exceptions += [re.escape(path.as_posix()) for path in (*state.revealed, *state.fixtures)]
    skills = [folders.config / "skills", folders.data / "skills"]
    settings = [board.project / ".pegboard", session.cwd / ".pegboard"]
    shown = [path for path in policy.visible if not any(r.matches_path(path) for r in denials)]

    session.limits.policy = replace(
        policy,
        read_only=_once(*policy.read_only, *own, *_real([*settings, sys.prefix, sys.base_prefix])),
        hidden=_once(*policy.hidden, *own, *(path for path in credentials if path not in revealed)),
        visible=_once(*shown, *_real([folders.cache / "output", *skills]), *revealed),
        hidden_files=(*policy.hidden_files, "".join(f"(?!{e}$)" for e in exceptions) + ENV_FILES),
    )
    if session.cwd != board.project and session.cwd.is_relative_to(board.project):
        _add(session, searched=[board.project])  # Its other packages have .env files too.


def _enforce_denials(session: Session) -> None:
    board = session.board
    for kind, field in (("read", "hidden_files"), ("write", "read_only_files")):
        for rule in rules_of(session, "deny", cast(Kind, kind)):
            start, wildcards = _globs.split(rule.text, board)
            if wildcards:
                _add(session, **{field: [_globs.expression(rule.text, board)]})
                _add(session, searched=[start] if start else [])
            elif start and kind == "read":
                _add(session, hidden=[start])


def warn_if_exposed(session: Session) -> None:
    if session.limits.policy.can_write(source := Path(pegboard.__file__).resolve().parent):
        session.warn(f"The agent can change Pegboard's own code, in {source}.")


def protect_what_exists(session: Session) -> None:
    """A placeholder for these would mislead other programs, so each waits until it exists."""
    policy, added = session.limits.policy, session.state(State).added
    if gone := {path for path in added.get("read_only", ()) if not os.path.exists(path)}:
        added["read_only"] -= gone
        kept = tuple(path for path in policy.read_only if path not in gone)
        session.limits.policy = replace(policy, read_only=kept)
    wanted = [os.path.join(root, name) for root in policy.writable for name in OWN_NAMES]
    wanted += map(str, _literal(session, [r.text for r in rules_of(session, "deny", "write")]))
    known = set(map(str, session.limits.policy.read_only))
    if new := [path for path in wanted if path not in known and os.path.exists(path)]:
        _add(session, read_only=_real(new))
    # A link named .env would otherwise lead the file tools to a name that no pattern hides.
    link = session.cwd / ".env"
    if link.is_symlink() and not policy.can_read(link):
        revealed = session.state(State).revealed
        _add(session, hidden=[path for path in _real([link]) if path not in revealed])


def _literal(session: Session, globs: Iterable[str]) -> list[Path]:
    """The paths of those globs that have no wildcard."""
    splits = (_globs.split(glob, session.board) for glob in globs)
    return [start for start, rest in splits if start and not rest]


def _real(paths: Iterable[str | Path]) -> list[Path]:
    return list(dict.fromkeys(Path(os.path.realpath(path)) for path in paths))


def _once(*items: T) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))
