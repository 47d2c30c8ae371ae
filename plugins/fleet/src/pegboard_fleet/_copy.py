"""This user's copy of the policy. The time of its file is when the server last confirmed it."""

import hashlib
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pegboard import ConfigError
from pegboard_fleet._signed import Signed, verify

FOLDER = "fleet-1"  # The number is its format.
CLOCK_SLACK_SECONDS = 300


class Copy:
    def __init__(self, data: Path, url: str, keys: Sequence[str], min_serial: int) -> None:
        self.data, self.url, self.keys, self.min_serial = data, url, keys, min_serial
        self.path = data / FOLDER / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}.toml"
        self.attempt = self.path.with_suffix(".attempt")
        """Written when a fetch begins. It holds the reason if that failed."""

    def read(self) -> Signed | None:
        """The user can write the file, so its signature is checked at every reading."""
        with suppress(OSError, ConfigError):
            return verify(self.path.read_bytes(), self.keys, self.min_serial)
        return None

    def problem(self) -> str:
        with suppress(OSError):
            return self.attempt.read_text(encoding="utf-8", errors="replace")
        return ""


def age(path: Path) -> float:
    """In seconds. A file that is missing, or dated in the future, counts as very old."""
    with suppress(OSError):
        if (seconds := time.time() - path.stat().st_mtime) > -CLOCK_SLACK_SECONDS:
            return max(seconds, 0)
    return float("inf")
