"""Where a server is, how to authenticate, and what its models can do."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pegboard import Board, ConfigError, Json


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """A provider's settings. Subclass it for `pegboard_settings`, with your own defaults.

    What is None is asked of the server, or left to it.
    """

    base_url: str | None = None
    url_variable: str | None = None
    """A variable that, if set, names a gateway in place of `base_url`."""
    key_variable: str | None = None
    key_command: str | None = None
    """A shell command that prints the key. It is preferred to the variable."""
    headers: dict[str, str] = field(default_factory=dict)
    body: Json = field(default_factory=dict)
    """Fields to add to every request."""
    omit: tuple[str, ...] | None = None
    """Fields to leave out of every request."""
    default_model: str | None = None
    context_window: int | None = None
    small: bool | None = None
    images: bool | None = None
    freeform_tools: bool | None = None
    """If false, `apply_patch` is called with JSON, as other tools are."""
    native_calls: bool | None = None
    """If false, tools are described in the prompt and calls are read from the reply's text."""

    def __post_init__(self) -> None:
        if self.context_window is not None and self.context_window < 1:
            raise ValueError("context_window must be at least 1")


def base_url_override(board: Board, provider: str) -> str | None:
    """The top-level `base_url`, if it is meant for this provider. No other's key may go there.

    It stays with the model that was set in the same layer, even if a later layer names another.
    """
    model = None
    for layer in board.layers:
        if layer.source == "PEGBOARD_BASE_URL":  # Each variable is a layer of its own.
            model = board.environ.get("PEGBOARD_MODEL")
        elif "base_url" in layer.values:
            model = layer.values.get("model")
    model = model or board.config.model or board.config.roles.get("coder") or "openai-compatible"
    return board.config.base_url if model.partition("/")[0] == provider else None


def check_base_url(url: str, provider: str) -> None:
    """Uses the standard library, so that the REPL need not wait for httpx to be imported."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ConfigError(f"The base URL of {provider} must be like http://HOST:PORT/v1.")


def is_local(url: str) -> bool:
    return bool(re.match(r"https?://([^/]*@)?(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$)", url))
