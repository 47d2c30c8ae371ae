"""A provider for a server that speaks Chat Completions: pegboard --model acme/MODEL."""

from pegboard import Provider, Session, hookimpl
from pegboard_llm import ChatProvider, Endpoint

ACME = Endpoint(
    base_url="https://api.acme.example/v1",
    key_variable="ACME_API_KEY",
    default_model="acme-large",
)


@hookimpl
def pegboard_providers(session: Session) -> list[Provider]:
    return [ChatProvider(session, "acme", ACME)]
