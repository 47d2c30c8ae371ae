"""The `[plugins.caches]` table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    folders: tuple[str, ...] = ()
    """More folders outside the workspace whose changes are kept for the project."""
    max_gib: float = 20
    """For all projects together."""
    layer: bool = True
    """False keeps the writes without laying them over your own folders."""

    def __post_init__(self) -> None:
        if not 0 < self.max_gib < float("inf"):
            raise ValueError("max_gib is a number above 0")
