"""Models over Chat Completions and Responses."""

from dataclasses import dataclass, field, replace

from pegboard import Provider, Session, hookimpl
from pegboard_openai._presets import PRESETS, ChatEndpoint, Compatible
from pegboard_openai._responses import ResponsesProvider

__all__: list[str] = []


@dataclass(frozen=True)
class Settings:
    endpoints: dict[str, ChatEndpoint] = field(default_factory=dict)
    """New endpoints, and changes to the presets."""

    def __post_init__(self) -> None:
        for name in self.endpoints:
            if "/" in name:
                raise ValueError(f"An endpoint cannot be called {name}: its name has a slash")


@hookimpl
def pegboard_settings() -> type:
    return Settings


@hookimpl
def pegboard_providers(session: Session) -> list[Provider]:
    own = session.board.settings(Settings).endpoints
    providers: list[Provider] = []
    for name in {**PRESETS, **own}:
        kind, preset = PRESETS.get(name, (Compatible, ChatEndpoint()))
        changes = vars(own[name]).items() if name in own else ()
        if name in own and own[name].base_url:  # It wins over the vendor's usual variable.
            preset = replace(preset, url_variable=None)
        endpoint = replace(preset, **{k: value for k, value in changes if value not in (None, {})})
        if endpoint.api == "responses":
            kind = ResponsesProvider
        providers.append(kind(session, name, endpoint, url_is_guess=name not in own))
    return providers
