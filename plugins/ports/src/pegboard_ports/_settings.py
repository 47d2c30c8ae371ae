"""The `[plugins.ports]` table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    publish: bool = True
    """Whether a port on which a command listens also opens on your own localhost."""
