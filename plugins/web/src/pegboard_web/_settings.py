"""The `[plugins.web]` table."""

from dataclasses import dataclass
from typing import Literal

from pegboard import ToolError

ENGINES = {"duckduckgo": "https://html.duckduckgo.com", "brave": "https://api.search.brave.com"}


@dataclass(frozen=True)
class Settings:
    allow_private: tuple[str, ...] = ()
    """Names, addresses and networks that may be fetched although they are not public."""
    timeout: float = 30
    search: Literal["duckduckgo", "searxng", "brave"] = "duckduckgo"
    search_url: str = ""
    """Where SearXNG is, or a gateway to Brave."""

    @property
    def engine_url(self) -> str:
        own = self.search_url.rstrip("/") if self.search != "duckduckgo" else ""
        if not (url := own or ENGINES.get(self.search)):
            raise ToolError("The user has yet to set plugins.web.search_url for SearXNG.")
        return url
