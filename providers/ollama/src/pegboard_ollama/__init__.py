"""Models served by Ollama. Its native API, unlike its /v1, lets a request set the context size."""

import re
from dataclasses import dataclass, replace

from pegboard import Provider, Session, hookimpl
from pegboard_llm import Endpoint
from pegboard_ollama._chat import OllamaProvider

__all__: list[str] = []


@dataclass(frozen=True, kw_only=True)
class Settings(Endpoint):
    pass


@hookimpl
def pegboard_settings() -> type:
    return Settings


@hookimpl
def pegboard_providers(session: Session) -> list[Provider]:
    settings = session.board.settings(Settings)
    host = session.board.environ.get("OLLAMA_HOST", "").strip()
    endpoint = replace(settings, base_url=settings.base_url or _url(host))
    # OLLAMA_HOST is set for Ollama's own programs, so it is no request to use that server.
    return [OllamaProvider(session, endpoint, url_is_guess=not settings.base_url)]


def _url(host: str) -> str:
    """OLLAMA_HOST also tells the server where to listen, so it may lack a scheme, host or port."""
    if "://" not in host:
        host = f"http://{host}" if re.search(r":\d+/?$", host) else f"http://{host}:11434"
    return re.sub(r"://(0\.0\.0\.0)?(?=:)", "://127.0.0.1", host)
