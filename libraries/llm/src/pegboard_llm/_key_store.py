"""What providers need of the plugin that keeps keys."""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable
from urllib.parse import urlsplit


@runtime_checkable
class KeyStore(Protocol):
    """The service that keeps keys. Each is for one provider at one `HttpProvider.address`."""

    def stored_keys(self, provider: str) -> Mapping[str, str]:
        """For each address that has a key, where that is kept, in words. This must be quick."""

    async def read_key(self, provider: str, address: str) -> str:
        """Called for each request. Raises `ConfigError` if the key cannot be had."""

    def login_advice(self, provider: str) -> str:
        """The command that stores a key."""


def address_of(base_url: str) -> str:
    """The URL without a login or a query. The path counts: a gateway may serve many accounts."""
    try:
        parts = urlsplit(base_url)
    except ValueError:
        return ""
    host = parts.netloc.rpartition("@")[2].lower()
    return f"{parts.scheme}://{host}{parts.path.rstrip('/')}" if host else ""
