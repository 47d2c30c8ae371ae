"""Whatever LiteLLM knows, as litellm/ROUTE/MODEL. It is imported only when such a model is used."""

from dataclasses import dataclass

from pegboard import Provider, Session, hookimpl
from pegboard_litellm._provider import LiteLLMProvider
from pegboard_llm import Endpoint

__all__: list[str] = []


@dataclass(frozen=True, kw_only=True)
class Settings(Endpoint):
    """`body` holds further arguments for LiteLLM, such as `aws_region_name`."""


@hookimpl
def pegboard_settings() -> type:
    return Settings


@hookimpl
def pegboard_providers(session: Session) -> list[Provider]:
    return [LiteLLMProvider(session, "litellm", session.board.settings(Settings))]
