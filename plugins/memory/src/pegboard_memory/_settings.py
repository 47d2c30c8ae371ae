"""The `[plugins.memory]` table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    model: str = "Xenova/all-MiniLM-L6-v2"
    """An ONNX sentence model on Hugging Face. Empty, for search by words alone."""
    provider_model: str = ""
    """PROVIDER/MODEL, to use a provider's embeddings endpoint instead."""
    core_characters: int = 2000
    recall: int = 3
    """The most memories that are appended to a message."""
    min_similarity: float = 0.3
    episodes: bool = True

    def __post_init__(self) -> None:
        if min(self.core_characters, self.recall) < 0:
            raise ValueError("core_characters and recall are at least 0")
