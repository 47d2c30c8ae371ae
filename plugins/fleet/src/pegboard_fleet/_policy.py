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

from pegboard import ConfigError, Finding, Json, Layer, PegboardError
from pegboard_fleet._copy import Copy, age
from pegboard_fleet._signed import (
    MAX_BYTES,
    Signed,
    has_signature,
    moment,
    parse,
    public_key,
    require_successor,
    verify,
)

RETRY_SECONDS = 60
HOUR = 3600


@dataclass(frozen=True)
class Settings:
    # These two are required. With defaults, a misspelt one is reported as that, not as missing.
    url: str = ""
    keys: tuple[str, ...] = ()
    refresh_minutes: float = 60
    stale_hours: float = 168
    min_serial: int = 0


class Policy:
    """`read` checks the managed file's `[fleet]` table against a dataclass."""

    def __init__(self, read: Callable[[type], Any], data: Path) -> None:
        self._settings: Settings = read(Settings)
        self._address = _checked_address(self._settings)
        self._copy = Copy(data, self._settings.url, self._settings.keys, self._settings.min_serial)
        self._has_waited = False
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
            raise PegboardError(f"{changed} No turn can run until then, as the old one has lapsed.")
        return f"{changed} Until then the old one holds, also after /new."

    def fetch(self) -> bool:
        """Waits for the server, unless this run has. True if there now is a newer policy."""
        if not self._has_waited:
            self._wait_for_server()
        return (self._copy.read() or self._signed).serial > self._signed.serial

    def fetch_soon(self) -> None:
        if age(self._copy.attempt) > RETRY_SECONDS:
            with suppress(OSError):  # The copy serves until it is stale, and then this is said.
                threading.Thread(target=self._start_fetch().wait, daemon=True).start()

    def standing(self) -> str:
        renewal = self._copy.problem() or "The server has no newer one."
        return f"That is in the policy with the serial {self._signed.serial}. {renewal}"

    def findings(self) -> list[Finding]:
        signed, latest = self._signed, self._copy.read() or self._signed
        serial = str(signed.serial)
        if latest != signed:
            serial += f". Serial {latest.serial} has been fetched, and holds from the next start."
        hours, limit = age(self._copy.path) / HOUR, self._settings.stale_hours
        confirmed = f"Confirmed by the server {hours:.1f} hours ago. The limit is {limit:g}."
        problem = self._copy.problem()
        return [
            Finding("address", True, self._address),
            Finding("serial", True, serial),
            Finding("age", True, confirmed),
            Finding("expires", True, moment(signed.expires) if signed.expires else "never"),
            Finding("renewal", not problem, problem or "The server answered just now."),
        ]

    @staticmethod
    def draft_values(file: Path) -> Json:
        """A signature is a comment to TOML, so the file may have one or not."""
        if not file.is_file() or file.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{file} is not a file of at most {MAX_BYTES >> 20} MiB.")
        try:
            require_successor(draft := parse(file.read_bytes()), None)
        except ConfigError as error:
            raise ConfigError(f"{file} {error}.") from error
        return draft.values

    def draft_findings(self, data: bytes) -> list[Finding]:
        self.fetch()
        keys, least, is_signed = self._copy.keys, self._copy.min_serial, has_signature(data)
        try:
            draft = verify(data, keys, least) if is_signed else parse(data, least)
            require_successor(draft, self._copy.read())
        except ConfigError as error:
            return [Finding("renewal", False, f"It would be refused here. It {error}.")]
        when = "" if is_signed else " once it is signed"
        return [Finding("renewal", True, f"This computer would take it{when}.")]

    def _current(self) -> Signed:
        """A valid copy is used at once. Only without one does anything wait for the server."""
        if signed := self._valid():
            if age(self._copy.path) > self._settings.refresh_minutes * 60:
                self.fetch_soon()
            return signed
        self._wait_for_server()
        if signed := self._valid():
            return signed
        lack = "the copy here is too old" if self._copy.read() else "there is no valid copy here"
        raise ConfigError(
            f"The administrator's policy cannot be had from {self._address}, and {lack}. "
            f"{self._copy.problem()}"
        )

    def _wait_for_server(self) -> None:
        self._has_waited = True
        try:
            self._start_fetch().wait()
        except OSError as error:
            raise ConfigError(
                f"The administrator's policy cannot be had from {self._address}. {error}"
            ) from error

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
