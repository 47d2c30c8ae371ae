"""Getting a provider's key from the user, and storing it."""

import re

from pegboard import ConfigError, Session, suggest
from pegboard_llm import HttpProvider, KeyStore
from pegboard_login._asking import Console
from pegboard_login._store import Keys

MAX_KEY_LENGTH = 8192
BROWSER_SIGN_IN = "openrouter"


def takers(session: Session) -> dict[str, HttpProvider]:
    """The providers that can use a stored key."""
    return {name: p for name, p in session.providers.items() if isinstance(p, HttpProvider)}


def find_provider(session: Session, name: str) -> HttpProvider:
    known = takers(session)
    if not (provider := known.get(name.lower()) or known.get(name)):
        problem = f"No provider called {name} takes a key." if name else "Name a provider."
        raise ConfigError(problem + suggest(name, known))
    if not provider.address:
        raise ConfigError(f"{name} has no address, and a key is stored for one. Set its base_url.")
    return provider


async def ask_for_key(session: Session, provider: HttpProvider, console: Console) -> str:
    """Empty if the user gave none."""
    has_sign_in = provider.name == BROWSER_SIGN_IN
    other_way = " Or just press Enter, to sign in with a browser." if has_sign_in else ""
    lead = f"Paste your {provider.name} key. It goes only to {provider.address}.{other_way}"
    typed = await console.secret(lead, "Key: ")
    if typed == "" and has_sign_in:
        from pegboard_login._openrouter import sign_in

        return await sign_in(provider.address, session.board.environ, console)
    return typed or ""


async def store_key(session: Session, provider: HttpProvider, typed: str, in_file: bool) -> str:
    """Says where it went, and whether something else wins over it."""
    if not isinstance(keys := session.board.service(KeyStore), Keys):
        raise ConfigError("Another plugin keeps the keys. Choose one with services.KeyStore.")
    told = await keys.save(provider.name, provider.address, _as_key(typed), in_file=in_file)
    if provider.key_source != keys.stored_keys(provider.name)[provider.address]:
        told += f"\nFor now the key still comes from {provider.key_source}, which wins over it."
    return told


def _as_key(typed: str) -> str:
    """People paste a whole line of a .env file, too."""
    key = re.sub(r"\A(export\s+)?[A-Z_]+_(KEY|TOKEN)\s*=\s*", "", typed.strip()).strip("\"'")
    if len(typed) > MAX_KEY_LENGTH or not re.fullmatch(r"[!-~]+", key):
        raise ConfigError(
            "That is not a key, which is one word of plain ASCII. Nothing was stored."
        )
    return key
