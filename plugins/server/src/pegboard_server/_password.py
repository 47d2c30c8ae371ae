"""The password that the user's servers share. It is in the data folder, which no agent can read."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock

from pegboard import Board, ConfigError, replace_file

FORMAT = 1


class StoredPassword:
    def __init__(self, board: Board) -> None:
        self._path = board.folders.data.resolve() / "server-password.json"

    def load_or_make(self) -> str:
        # Two servers may start at once.
        with self._explained(), FileLock(self._path.with_suffix(".lock")):
            return self._read() if self._path.exists() else self.renew()

    def current(self) -> str:
        """Read each time, so that a renewal holds at once. Empty, it lets nobody in."""
        with suppress(ConfigError):
            return self._read()
        return ""

    def renew(self) -> str:
        password = secrets.token_urlsafe(18)
        stored = json.dumps({"format": FORMAT, "password": password})
        with self._explained():
            replace_file(self._path, stored.encode(), 0o600)
        return password

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ConfigError(f"The password cannot be kept in {self._path}: {error}") from error

    def _read(self) -> str:
        with suppress(OSError, ValueError):
            match json.loads(self._path.read_bytes()):
                case {"format": version, "password": str(password)} if (
                    version == FORMAT and password
                ):
                    return password
        raise ConfigError(
            f"{self._path} is damaged, or from a later version. "
            "To replace it, run: pegboard serve --new-password"
        )
