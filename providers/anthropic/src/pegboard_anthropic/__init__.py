"""Claude models over Anthropic's Messages API."""

from dataclasses import dataclass, replace

from pegboard import Provider, Session, hookimpl
from pegboard_anthropic._messages import MessagesProvider
from pegboard_llm import Endpoint

__all__: list[str] = []


@dataclass(frozen=True, kw_only=True)
class Settings(Endpoint):
    key_variable: str | None = "ANTHROPIC_API_KEY"
    default_model: str | None = "claude-sonnet-5-6"


@hookimpl
def pegboard_settings() -> type:
    return Settings


@hookimpl
def pegboard_providers(session: Session) -> list[Provider]:
    settings = session.board.settings(Settings)
    if not settings.base_url:  # An address in the config wins over the vendor's usual variable.
        variable = "ANTHROPIC_BASE_URL" if settings.url_variable is None else settings.url_variable
        settings = replace(settings, base_url="https://api.anthropic.com", url_variable=variable)
    return [MessagesProvider(session, "anthropic", settings)]
