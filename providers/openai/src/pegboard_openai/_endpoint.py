"""Where a server is, and how to be let in."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    base_url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
