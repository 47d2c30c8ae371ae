"""Models over Chat Completions."""

from pegboard import Provider, Session, hookimpl
from pegboard_openai._chat import ChatProvider
from pegboard_openai._endpoint import Endpoint


@hookimpl
def pegboard_providers(session: Session) -> list[Provider]:
    return [ChatProvider(session, "openai-compatible", Endpoint())]
