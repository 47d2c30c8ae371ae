"""Models over Chat Completions and Responses.

The other names here are what Pegboard's own providers share. They are not a public API.
"""

from dataclasses import dataclass, field, replace

from pegboard import ConfigError, Provider, Session, hookimpl
from pegboard_openai._chat import ChatProvider, as_function
from pegboard_openai._endpoint import ChatEndpoint, Endpoint
from pegboard_openai._failures import failure
from pegboard_openai._framing import Lines
from pegboard_openai._presets import PRESETS
from pegboard_openai._provider import Deltas, HttpProvider, Reader, short_id
from pegboard_openai._responses import ResponsesProvider

__all__ = [
    "ChatProvider",
    "Deltas",
    "Endpoint",
    "HttpProvider",
    "Lines",
    "Reader",
    "as_function",
    "failure",
    "short_id",
]


@dataclass(frozen=True)
class Settings:
    endpoints: dict[str, ChatEndpoint] = field(default_factory=dict)
    """New endpoints, and changes to the presets."""


@hookimpl
def pegboard_settings() -> type:
    return Settings


@hookimpl
def pegboard_providers(session: Session) -> list[Provider]:
    own = session.board.settings(Settings).endpoints
    providers: list[Provider] = []
    for name in {**PRESETS, **own}:
        kind, preset = PRESETS.get(name, (ChatProvider, ChatEndpoint()))
        endpoint = replace(preset, **own[name].given) if name in own else preset
        if "/" in name:
            raise ConfigError(f"An endpoint cannot be called {name}: its name has a slash.")
        if endpoint.api == "responses":
            kind = ResponsesProvider
        providers.append(kind(session, name, endpoint, guessed=name not in own))
    return providers
