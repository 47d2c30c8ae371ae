"""Keeping secrets out of the environment that commands inherit."""

import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from pegboard import Session
from pegboard_protection._settings import setting

SECRET_NAME = re.compile(
    r"(?!GIT_CONFIG_KEY_).*(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|COOKIE)S?(_.*)?"
    r"|.*_(PASS|PWD|PAT|AUTH|DSN)",
    re.IGNORECASE,
)
PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:[^/\s@]+@")


def drop_secrets(session: Session) -> None:
    secret, kept = (setting(session.board, key) for key in ("secret_variables", "keep_variables"))
    environ = session.processes.environ
    keys = {name for layer in session.board.layers for name in _key_variables(layer.values)}
    for name, value in list(environ.items()):
        looks_secret = name in keys or SECRET_NAME.fullmatch(name) or PASSWORD_IN_URL.search(value)
        if _listed(name, secret) or (looks_secret and not _listed(name, kept)):
            del environ[name]


def _key_variables(table: Mapping[str, object]) -> Iterator[str]:
    """What the config says holds a key is a secret, however it is named."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _key_variables(value)
        elif key == "key_variable" and isinstance(value, str):
            yield value


def _listed(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name.upper(), glob.upper()) for glob in globs)
