"""What the agent may not read or write, whatever the approval mode."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import pegboard
from pegboard import Session
from pegboard_permissions import _globs
from pegboard_permissions._settings import Settings
from pegboard_permissions._state import ANSWER, State, load_rules, rules_of

T = TypeVar("T")

ENV_FILES = r".*/\.env(?:\.(?!(?:[^/]*\.)?(?:example|sample|template|dist)$)[^/]*)?"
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


def follow_config(session: Session) -> None:
    """Read the rules and set the limits: at first, and again whenever the config has changed."""
    state = session.state(State)
    if state.board is session.board:
        return
    earlier = session.parent.state(State) if session.parent and not state.board else state
    answers = [rule for rule in earlier.rules if rule.source == ANSWER]
    rules = [*load_rules(session.board), *answers]
    _lift_denials(session)
    state.rules = rules
    _protect(session)
    state.board = session.board


def _lift_denials(session: Session) -> None:
    """Take out what the rules put in the limits. What still holds is then put back."""
    policy = session.limits.policy
    unread, unwritten = (
        [rule.text for rule in rules_of(session, "deny", kind)] for kind in ("read", "write")
    )
    hidden, read_only = _literal(session, unread), _real(_literal(session, unwritten))
    patterns = [_globs.expression(glob, session.board) for glob in unread]
    session.limits.policy = replace(
        policy,
        read_only=tuple(path for path in policy.read_only if path not in read_only),
        hidden=tuple(path for path in policy.hidden if path not in hidden),
        hidden_files=tuple(each for each in policy.hidden_files if each not in patterns),
    )


def _protect(session: Session) -> None:
    board, policy = session.board, session.limits.policy
    folders, reveal = board.folders, board.settings(Settings).reveal
    own = _real([folders.config, folders.data, folders.cache])
    for folder in (folders.cache / "output", *filter(policy.can_write, own)):
        with suppress(OSError):  # A backend can show or cover only what exists.
            folder.mkdir(parents=True, exist_ok=True)
    denials = list(rules_of(session, "deny", "read"))
    revealed = [p for p in _literal(session, reveal) if not any(r.matches_path(p) for r in denials)]
    credentials = _real(_globs.home(board) / name for name in CREDENTIALS)
    denied = [rule.text for rule in denials]
    unless = "".join(f"(?!{_globs.expression(glob, board)}$)" for glob in reveal)
    skills = [folders.config / "skills", folders.data / "skills"]
    settings = [board.project / ".pegboard", session.cwd / ".pegboard"]
    shown = [path for path in policy.visible if not any(r.matches_path(path) for r in denials)]

    session.limits.policy = replace(
        policy,
        read_only=_once(*policy.read_only, *own, *_real([*settings, sys.prefix, sys.base_prefix])),
        hidden=_once(
            *policy.hidden,
            *own,
            *(path for path in credentials if path not in revealed),
            *_literal(session, denied),
        ),
        visible=_once(*shown, *_real([folders.cache / "output", *skills]), *revealed),
        hidden_files=_once(
            *policy.hidden_files,
            unless + ENV_FILES,
            *(_globs.expression(glob, board) for glob in denied if _globs.split(glob, board)[1]),
        ),
    )
    protect_what_exists(session)


def warn_if_exposed(session: Session) -> None:
    if session.limits.policy.can_write(source := Path(pegboard.__file__).resolve().parent):
        session.warn(f"The agent can change Pegboard's own code, in {source}.")


def protect_what_exists(session: Session) -> None:
    """A placeholder for these would mislead other programs, so each waits until it exists."""
    policy = session.limits.policy
    wanted = [
        root / name for root in policy.writable for name in (".git", ".pegboard", ".mcp.json")
    ]
    wanted += _literal(session, [rule.text for rule in rules_of(session, "deny", "write")])
    present = _real(path for path in wanted if os.path.exists(path))
    # A link named .env would otherwise lead the file tools to a name that no pattern hides.
    link = session.cwd / ".env"
    linked = _real([link]) if link.is_symlink() and not policy.can_read(link) else []
    read_only = [path for path in present if path not in policy.read_only]
    hidden = [path for path in linked if policy.can_read(path)]
    if read_only or hidden:
        session.limits.policy = replace(
            policy, read_only=(*policy.read_only, *read_only), hidden=(*policy.hidden, *hidden)
        )


def _literal(session: Session, globs: Iterable[str]) -> list[Path]:
    """The paths of those globs that have no wildcard."""
    splits = (_globs.split(glob, session.board) for glob in globs)
    return [start for start, rest in splits if start and not rest]


def _real(paths: Iterable[str | Path]) -> list[Path]:
    return list(dict.fromkeys(Path(os.path.realpath(path)) for path in paths))


def _once(*items: T) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))
