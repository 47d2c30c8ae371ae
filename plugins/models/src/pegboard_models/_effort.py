"""`/effort`. The choice holds for the session, its sub-agents, and when it is resumed."""

from dataclasses import replace
from typing import get_args

from pegboard import Effort, Json, PegboardError, Session, suggest
from pegboard_models._choice import last_record

CHOSEN = "models.effort"
EFFORTS = get_args(Effort)
DEFAULT = "default"


class _Effort:
    choice: Json | None = None
    is_recorded = True


def choose_effort(session: Session, argument: str) -> str:
    offered = EFFORTS if session.model.efforts is None else session.model.efforts
    takes = f"{session.model.name or 'The model'} takes {', '.join(offered) or 'no effort'}."
    if not (word := argument.strip().lower()):
        now = session.config.effort or "left to the model"
        return f"The effort is {now}. {takes} To change it: /effort LEVEL, or /effort {DEFAULT}"
    if word not in (*EFFORTS, DEFAULT):
        raise PegboardError(f"There is no effort {word}.{suggest(word, [*offered, DEFAULT])}")
    state, effort = session.state(_Effort), None if word == DEFAULT else word
    state.choice = {"format": 1, "effort": effort, "instead_of": session.board.config.effort}
    state.is_recorded = False
    apply_effort(session)
    if session.log.entries:  # A session in which nothing was said is not kept.
        record_effort(session)
    if effort is None:
        return "The effort is left to the model."
    return f"The effort is {effort}." + ("" if effort in offered else f" But {takes}")


def apply_effort(session: Session) -> None:
    """Called before each request, as a change of agent gives the session a new config."""
    root = session
    while root.parent and not root.state(_Effort).choice:
        root = root.parent
    if choice := root.state(_Effort).choice:
        session.config = replace(session.config, effort=choice["effort"])


def record_effort(session: Session) -> None:
    state = session.state(_Effort)
    if state.choice and not state.is_recorded:
        session.log.append_json(CHOSEN, state.choice)
        state.is_recorded = True


def restore_effort(session: Session) -> None:
    """Unless the config has named another since."""
    choice = last_record(session.log.entries, CHOSEN)
    if choice and choice.get("instead_of") == session.config.effort:
        session.state(_Effort).choice = choice
        apply_effort(session)
