"""A model chosen with `/model` or `--model` is still the session's when that is resumed."""

import re
import shlex
from collections.abc import Sequence

from pegboard import Board, ConfigError, Entry, Json, Session

CHOSEN = "models.chosen"


class _Unrecorded:
    choice: Json | None = None
    is_first_turn = True


def keep_choice(session: Session) -> None:
    session.state(_Unrecorded).choice = _choice(session.board, session.model.name)
    if session.log.entries:  # A session in which nothing was said is not kept.
        record_choice(session)


def record_choice(session: Session) -> None:
    unrecorded = session.state(_Unrecorded)
    if unrecorded.is_first_turn and _has_flag(session.board) and not session.parent:
        unrecorded.choice = _choice(session.board, session.model.name)
    unrecorded.is_first_turn = False
    if unrecorded.choice and unrecorded.choice != last_record(session.log.entries, CHOSEN):
        session.log.append_json(CHOSEN, unrecorded.choice)
    unrecorded.choice = None


def stored_choice(board: Board, entries: Sequence[Entry]) -> str | None:
    choice = _standing_choice(board, entries)
    return str(choice["name"]) if choice and not _other_address(board, choice) else None


async def restore_choice(session: Session) -> None:
    board = session.board
    choice = _standing_choice(board, session.log.entries)
    if address := _other_address(board, choice):
        # It is not used unasked: an imported session could send the user's work anywhere.
        flags = shlex.join(["--model", choice["name"], "--base-url", address])
        session.warn(f"To go on with this session's model, start it with: {flags}")
    elif choice:
        try:
            await session.use_model(choice["name"])
        except ConfigError as error:
            session.warn(f"This session last used {choice['name']}, but cannot now: {error}")


def _choice(board: Board, name: str) -> Json:
    choice = {"format": 1, "name": name, "instead_of": _configured(board)}
    # A base URL is for the provider of the configured model, and for no other.
    provider = (board.config.model or name).partition("/")[0]
    if (address := board.config.base_url) and name.startswith(f"{provider}/"):
        choice["at"] = _without_secrets(address)
    return choice


def _other_address(board: Board, choice: Json) -> str | None:
    """The base URL that the choice was made with, unless that is in force now."""
    address: str | None = choice.get("at")
    return None if address == _without_secrets(board.config.base_url or "") else address


def _without_secrets(url: str) -> str:
    return re.sub(r"(?<=//)[^/]*@|[?#].*", "", url)


def _standing_choice(board: Board, entries: Sequence[Entry]) -> Json:
    """The last holds unless `--model` is given, or the config has named another since."""
    choice = last_record(entries, CHOSEN)
    holds = not _has_flag(board) and choice.get("instead_of") == _configured(board)
    return choice if holds else {}


def last_record(entries: Sequence[Entry], kind: str) -> Json:
    records = (entry.data for entry in reversed(entries) if entry.type == kind)
    return next((data for data in records if isinstance(data, dict)), {})


def _has_flag(board: Board) -> bool:
    return any(layer.source == "--model" for layer in board.layers)


def _configured(board: Board) -> str | None:
    """The model that there would be without the flag."""
    layers = (layer for layer in reversed(board.layers) if layer.source != "--model")
    return next((layer.values["model"] for layer in layers if "model" in layer.values), None)
