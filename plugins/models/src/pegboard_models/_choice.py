"""A model that was chosen with `/model` is still the session's when that is resumed."""

from pegboard import ConfigError, Json, Session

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


async def restore_choice(session: Session) -> None:
    """Unless `--model` is given, or the config has named another since."""
    records = (entry.data for entry in reversed(session.log.entries) if entry.type == CHOSEN)
    choice = next((data for data in records if isinstance(data, dict)), None)
    told = any(layer.source == "--model" for layer in session.board.layers)
    if choice and not told and choice.get("instead_of") == session.config.model:
        try:
            await session.use_model(choice["name"])
        except ConfigError as error:
            session.warn(f"This session last used {choice['name']}, but cannot now: {error}")
