"""A model that was chosen with `/model` is still the session's when that is resumed."""

from collections.abc import Sequence

from pegboard import Board, ConfigError, Entry, Json, Session

CHOSEN = "models.chosen"


class _Unrecorded:
    choice: Json | None = None


def keep_choice(session: Session) -> None:
    choice = {"format": 1, "name": session.model.name, "instead_of": session.config.model}
    session.state(_Unrecorded).choice = choice
    if session.log.entries:  # A session in which nothing was said is not kept.
        record_choice(session)


def record_choice(session: Session) -> None:
    unrecorded = session.state(_Unrecorded)
    if unrecorded.choice:
        session.log.append_json(CHOSEN, unrecorded.choice)
        unrecorded.choice = None


def stored_choice(board: Board, entries: Sequence[Entry]) -> str | None:
    """It holds unless `--model` is given, or the config has named another since."""
    records = (entry.data for entry in reversed(entries) if entry.type == CHOSEN)
    choice = next((data for data in records if isinstance(data, dict)), None)
    told = any(layer.source == "--model" for layer in board.layers)
    holds = choice and not told and choice.get("instead_of") == board.config.model
    return str(choice["name"]) if choice and holds else None


async def restore_choice(session: Session) -> None:
    if name := stored_choice(session.board, session.log.entries):
        try:
            await session.use_model(name)
        except ConfigError as error:
            session.warn(f"This session last used {name}, but cannot now: {error}")
