"""A provider behind OAuth's client credentials grant: pegboard --model gateway/MODEL.

Put the client's secret in GATEWAY_CLIENT_SECRET, and anything else in [plugins.NAME].
"""

from dataclasses import dataclass

from pegboard import ConfigError, Provider, Session, hookimpl
from pegboard_llm import ChatProvider, Endpoint


@dataclass(frozen=True, kw_only=True)
class Settings(Endpoint):
    base_url: str | None = "https://llm.acme.example/v1"
    token_url: str = "https://login.acme.example/oauth/token"
    client_id: str = "pegboard"


class Gateway(ChatProvider):
    hint = "For gateway, set GATEWAY_CLIENT_SECRET."


@hookimpl
def pegboard_settings() -> type:
    return Settings


@hookimpl
def pegboard_providers(session: Session) -> list[Provider]:
    settings, environ = session.board.settings(Settings), session.board.environ

    async def token(refresh: bool) -> str | None:
        """Called when a token is first needed, and with `refresh` after a 401."""
        if not (secret := environ.get("GATEWAY_CLIENT_SECRET")):
            return None
        from pegboard_http import http_client  # Here, so that start-up does not wait for httpx.

        url, form = settings.token_url, {"grant_type": "client_credentials"}
        async with http_client(url, environ, auth=(settings.client_id, secret)) as client:
            answer = await client.post(url, data=form, timeout=20)
        if answer.is_error:
            raise ConfigError(f"{url} gave no token (HTTP {answer.status_code}). {Gateway.hint}")
        return answer.json()["access_token"]

    return [Gateway(session, "gateway", settings, token=token)]
