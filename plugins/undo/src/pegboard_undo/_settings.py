"""`[plugins.undo]`."""

from dataclasses import dataclass

CACHES = (
    *(
        "node_modules",
        "site-packages",
        "__pycache__",
        ".cache",
        ".gradle",
        ".hypothesis",
        ".next",
        ".nuxt",
    ),
    *(".parcel-cache", ".svelte-kit", ".tox", ".turbo"),
)


@dataclass(frozen=True)
class Settings:
    max_file_mb: float = 250
    """No copy is kept of a larger file. You are asked before one is destroyed."""
    max_total_mb: float = 1000
    """For all projects together."""
    max_files: int = 100_000
    """A larger workspace is not compared around commands that cannot be watched."""
    skip: tuple[str, ...] = CACHES
    """Names of folders that are caches: what commands do inside is not recorded."""
    watch: bool = True
    """On Linux, learn from the sandbox what commands change. Without this, files are compared."""

    def __post_init__(self) -> None:
        if not all(
            0 < limit < 1e9 for limit in (self.max_file_mb, self.max_total_mb, self.max_files)
        ):
            raise ValueError("each limit is above 0 and below 1,000,000,000")
