"""The embedded provider: an open model, run on this computer by mistral.rs."""

from pegboard import Provider, Session, hookimpl
from pegboard_local._provider import LocalProvider, Settings

__all__: list[str] = []


@hookimpl
def pegboard_providers(session: Session) -> list[Provider]:
    return [LocalProvider(session)]


@hookimpl
def pegboard_settings() -> type:
    return Settings
