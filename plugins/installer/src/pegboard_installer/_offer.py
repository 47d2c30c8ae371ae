"""What has been fetched, and waits for the user's word."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pegboard_installer._records import Added

MAX_DESCRIPTION = 400


@dataclass(frozen=True)
class Offer:
    added: Added
    lines: list[str]
    """What it brings, and what of it runs as the user."""
    files: Path
    install: Callable[[Added], Added] = lambda added: added
    """Does what is needed besides keeping the files, and completes the record."""


def described(description: object) -> list[str]:
    text = " ".join(str(description or "").split())
    more = "…" if len(text) > MAX_DESCRIPTION else ""
    return [f"  | {text[:MAX_DESCRIPTION]}{more}"] if text else []
