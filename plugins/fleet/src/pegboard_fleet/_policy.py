"""The policy that a run is bound by, and when that has become too old to go on with."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pegboard import ConfigError, Layer, PegboardError
from pegboard_fleet._copy import Copy, age
from pegboard_fleet._signed import Signed, public_key

RETRY_SECONDS = 60
HOUR = 3600


@dataclass(frozen=True)
class Settings:
    url: str
    keys: list[str]
    refresh_minutes: float = 60
    stale_hours: float = 168
    min_serial: int = 0


class Policy:
    """`read` checks the managed file's `[fleet]` table against a dataclass."""

    def __init__(self, read: Callable[[type], Any], data: Path) -> None:
        self._settings: Settings = read(Settings)
        self._address = _checked_address(self._settings)
        self._copy = Copy(data, self._settings.url, self._settings.keys, self._settings.min_serial)
        self._signed = self._current()
        self._confirmed = time.time() - age(self._copy.path)
        self.layer = Layer(self._address, self._signed.values)

    def confirm(self) -> str:
        """Called before each turn. Gives a warning, or raises if the run must not go on."""
        current = self._current()
        if current.values == self._signed.values:
            self._confirmed = time.time() - age(self._copy.path)
            problem = self._copy.problem()
            return problem and f"The policy at {self._address} could not be renewed. {problem}"
        changed = f"The policy at {self._address} has changed. Restart Pegboard, or use /reload."
        is_stale = time.time() - self._confirmed > self._settings.stale_hours * HOUR
        if is_stale or self._signed.has_expired:
            raise PegboardError(changed)
        return changed

    def _current(self) -> Signed:
        """A valid copy is used at once. Only without one does anything wait for the server."""
        if signed := self._valid():
            is_due = age(self._copy.path) > self._settings.refresh_minutes * 60
            if is_due and age(self._copy.attempt) > RETRY_SECONDS:
                with suppress(OSError):  # The copy serves until it is stale, and then this is said.
                    threading.Thread(target=self._start_fetch().wait, daemon=True).start()
            return signed
        try:
            self._start_fetch().wait()
            problem = self._copy.problem()
        except OSError as error:
            problem = str(error)
        if signed := self._valid():
            return signed
        lack = "the copy here is too old" if self._copy.read() else "there is no valid copy here"
        raise ConfigError(
            f"The administrator's policy cannot be had from {self._address}, and {lack}. {problem}"
        )

    def _valid(self) -> Signed | None:
        signed = self._copy.read()
        is_stale = age(self._copy.path) > self._settings.stale_hours * HOUR
        return signed if signed and not (is_stale or signed.has_expired) else None

    def _start_fetch(self) -> "subprocess.Popen[bytes]":
        copy = self._copy
        copy.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        copy.path.parent.mkdir(exist_ok=True)
        copy.attempt.touch()
        # With -P, nothing is imported from the working folder, which the agent can write.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pegboard_fleet._fetch"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert process.stdin
        with (
            process.stdin
        ):  # Not as arguments: all can read those, and the address may hold a token.
            job = [str(copy.data), copy.url, copy.keys, copy.min_serial]
            process.stdin.write(json.dumps(job).encode())
        return process


def _checked_address(settings: Settings) -> str:
    """The address as messages name it, without a password or token."""
    url = urlsplit(settings.url)
    if url.scheme != "https" or not url.hostname:
        raise ConfigError("In the managed config, fleet.url must begin with https://.")
    if not (settings.stale_hours > 0 and settings.refresh_minutes > 0):
        raise ConfigError("In the managed config, the times under [fleet] must be over 0.")
    try:
        for key in settings.keys or [""]:
            public_key(key)
    except ConfigError as error:
        raise ConfigError(f"In the managed config, {error}") from error
    return f"https://{url.netloc.rpartition('@')[2]}{url.path}"
