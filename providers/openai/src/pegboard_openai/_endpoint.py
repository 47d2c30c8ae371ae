"""Where a server is, how to be let in, and what its models can do."""

import re
from dataclasses import dataclass, field
from typing import Literal

from pegboard import Json


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """A table of settings. What is None is left to the preset, or found out."""

    base_url: str | None = None
    key_variable: str | None = None
    key_command: str | None = None
    """A shell command that prints the key. It is preferred to the variable."""
    headers: dict[str, str] = field(default_factory=dict)
    body: Json = field(default_factory=dict)
    """Fields to add to every request."""
    default_model: str | None = None
    context_window: int | None = None
    small: bool | None = None
    images: bool | None = None
    native_calls: bool | None = None
    """If false, tools are described in the prompt and calls are read from the reply's text."""

    def __post_init__(self) -> None:
        if self.context_window is not None and self.context_window < 1:
            raise ValueError("context_window must be at least 1")

    @property
    def given(self) -> Json:
        return {key: value for key, value in vars(self).items() if value not in (None, {})}


@dataclass(frozen=True, kw_only=True)
class ChatEndpoint(Endpoint):
    api: Literal["chat", "responses"] | None = None


def is_local(url: str) -> bool:
    return bool(re.match(r"https?://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$)", url))
