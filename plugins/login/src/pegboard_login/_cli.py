"""`pegboard login` and `pegboard logout`."""

import sys
from argparse import Namespace

from pegboard import Board, ConfigError, Event, Notice, Session, open_session, printable
from pegboard_llm import HttpProvider
from pegboard_login._asking import Console
from pegboard_login._login import MAX_KEY_LENGTH, ask_for_key, find_provider, store_key, takers
from pegboard_login._store import Keys


async def login(board: Board, arguments: Namespace) -> None:
    async with open_session(board, listener=_show_warnings, save=False) as session:
        provider = find_provider(session, arguments.provider)
        is_flag = any(layer.source == "--base-url" for layer in board.layers)
        if is_flag and provider.base_url != board.config.base_url:
            raise ConfigError(f"For --base-url to count, add --model {provider.name}/NAME.")
        if sys.stdin.isatty():
            typed = await ask_for_key(session, provider, Console(_say))
        else:
            typed = sys.stdin.buffer.read(MAX_KEY_LENGTH + 1).decode("utf-8-sig", "replace")
        if not typed.strip():
            raise ConfigError("No key was given, so nothing was stored.")
        _say(await store_key(session, provider, typed, arguments.file))
        _say(_how_to_use(session, provider))


async def logout(board: Board, arguments: Namespace) -> None:
    keys, name = Keys(board), arguments.provider
    stored = sorted({login.provider for login in keys.all()})
    if not stored:
        raise ConfigError("No key is stored, so there is none to remove.")
    if name not in stored:
        problem = f"No key of {name} is stored." if name else "Name a provider."
        raise ConfigError(f"{problem} Keys are stored for {', '.join(stored)}.")
    _say(await keys.remove(name))
    async with open_session(board, save=False) as session:
        if (provider := takers(session).get(name)) and provider.key_source:
            _say(f"{name} still has a key, from {provider.key_source}.")


def _how_to_use(session: Session, provider: HttpProvider) -> str:
    model = f"{provider.name}/{provider.endpoint.default_model or 'NAME'}"
    configured = session.config.model or session.config.roles.get("coder") or ""
    with_keys = (name for name, each in takers(session).items() if each.key_source)
    first = configured.partition("/")[0] or next(with_keys, "")
    if first == provider.name:
        return "Run pegboard to start."
    return f"To make it your default, run: pegboard config set model {model}"


def _show_warnings(event: Event) -> None:
    if isinstance(event, Notice) and event.level == "warning":
        print(printable(event.text), file=sys.stderr)


def _say(text: str) -> None:
    print(printable(text), flush=True)
