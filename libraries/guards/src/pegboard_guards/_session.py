"""Whether a running session's limits can be changed: by the user, and under the administrator."""

from typing import Any

from pegboard import ConfigError, Layer, Session


def can_ask(session: Session) -> bool:
    """Whether a user is there, and the approval mode lets them be asked."""
    return session.interactive and session.approval != "never"


def require_settable(session: Session, key: str, value: object) -> None:
    """Raise `ConfigError` unless the managed config lets the dotted key have this value."""
    parts = key.split(".")
    wish: Any = value
    for part in reversed(parts):
        wish = {part: wish}
    # The administrator's layers, if there are any, stay on top of ours.
    for top in reversed(session.board.extended(Layer("this session", wish)).layers):
        fixed: Any = top.values
        for part in parts:
            fixed = fixed.get(part) if isinstance(fixed, dict) else None
        if fixed == value:
            return
        if fixed is not None:
            raise ConfigError(f"{top.source} sets {key}, so it cannot be changed.")


def can_set(session: Session, key: str, value: object) -> bool:
    """Whether the managed config lets the dotted key have this value."""
    try:
        require_settable(session, key, value)
    except ConfigError:
        return False
    return True
