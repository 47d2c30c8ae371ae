"""`[plugins.undo]`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    max_file_mb: float = 10
    """No copy is kept of a larger file."""
    max_total_mb: float = 1000
    """For all workspaces together. One workspace's files may take a third of it."""
    max_files: int = 100_000
    """In a larger workspace, what commands change is not covered."""
    skip: tuple[str, ...] = ("node_modules", "__pycache__")
    """Names of folders in which what commands change is not covered."""

    def __post_init__(self) -> None:
        if not all(
            0 < limit < 1e9 for limit in (self.max_file_mb, self.max_total_mb, self.max_files)
        ):
            raise ValueError("each limit is above 0 and below 1,000,000,000")
