"""Whether the administrator's config lets a setting be changed while a session runs."""

from typing import Any

from pegboard import ConfigError, Layer, Session


def require(session: Session, key: str, value: object) -> None:
    """Raise `ConfigError` unless the dotted key could be given this value."""
    parts = key.split(".")
    wish: Any = value
    for part in reversed(parts):
        wish = {part: wish}
    # The administrator's layer stays on top.
    last = session.board.extended(Layer("this session", wish)).layers[-1]
    fixed: Any = last.values
    for part in parts:
        fixed = fixed.get(part) if isinstance(fixed, dict) else None
    if fixed not in (None, value):
        raise ConfigError(f"{last.source} sets {key}, so it cannot be changed.")


def allows(session: Session, key: str, value: object) -> bool:
    try:
        require(session, key, value)
    except ConfigError:
        return False
    return True
