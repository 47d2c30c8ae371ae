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
    search: Literal["auto", "duckduckgo", "searxng", "brave"] = "auto"
    """`auto` is the search of the model's vendor if it has one, and otherwise DuckDuckGo."""
    search_url: str = ""
    """Where SearXNG is, or a gateway to Brave."""

    @property
    def engine(self) -> str:
        return "duckduckgo" if self.search == "auto" else self.search

    @property
    def engine_url(self) -> str:
        own = self.search_url.rstrip("/") if self.engine != "duckduckgo" else ""
        if not (url := own or ENGINES.get(self.engine)):
            raise ToolError("The user has yet to set plugins.web.search_url for SearXNG.")
        return url
