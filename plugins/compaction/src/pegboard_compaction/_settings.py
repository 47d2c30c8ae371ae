"""`[plugins.compaction]`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Settings:
    threshold: float = 0.8
    """The share of the model's window past which the history is compacted."""
    below_price_tier: bool = True
    """Compact sooner if a longer request would be billed at a higher rate."""
    compactors: tuple[Literal["prune", "summary", "cut"], ...] = ("prune", "summary", "cut")
    """Which of the built-in compactors are used."""
    prompt: str = ""
    """What the summarizer is told, in place of the built-in prompt."""

    def __post_init__(self) -> None:
        if not 0.1 <= self.threshold <= 1:
            raise ValueError("threshold is a share of the window, from 0.1 to 1")
