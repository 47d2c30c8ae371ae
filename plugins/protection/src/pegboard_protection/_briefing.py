"""What the model is told of hidden files: in the prompt, and in a note when one is revealed."""

from pathlib import Path

from pegboard import Note, Session
from pegboard_protection._state import State

PIN = "revealed"
PROMPT = Path(__file__).with_name("prompts") / "hidden.md"
NONE_REVEALED = "The .env files that the user had revealed are hidden again."


class Briefing:
    def __init__(self) -> None:
        self._told = ""

    def prompt(self, session: Session) -> str:
        if session.limits.in_force is None:
            return ""
        return PROMPT.read_text("utf-8").strip()

    def update(self, session: Session) -> None:
        # A resumed session starts with none revealed, whatever the model was last told.
        self._told = self._told or _last_note(session) or NONE_REVEALED
        names = ", ".join(map(session.files.label, session.state(State).revealed))
        facts = f"Commands started from now on can read {names}." if names else NONE_REVEALED
        if facts != self._told:
            session.log.append(Note(facts, PIN))
            self._told = facts


def _last_note(session: Session) -> str:
    notes = (entry.data for entry in reversed(session.log.path()))
    return next((note.text for note in notes if isinstance(note, Note) and note.pin == PIN), "")
