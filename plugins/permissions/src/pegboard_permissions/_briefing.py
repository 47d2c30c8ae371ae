"""What the model is told of the sandbox: in the prompt, and in a note when the user changes it."""

from pathlib import Path

from pegboard import Note, Session
from pegboard_guards import can_ask
from pegboard_permissions._state import State

PIN = "limits"
TEXTS = Path(__file__).with_name("prompts")


class Briefing:
    def __init__(self) -> None:
        self._told = ""

    def prompt(self, session: Session) -> str:
        self._told = _last_note(session) or _facts(session)
        policy = session.limits.in_force
        if policy is None:
            return ""
        names = [
            *([] if policy.network else ["hosts"]),
            *(["git"] if (session.board.project / ".git").exists() else []),
            "asking" if can_ask(session) else "alone",
        ]
        return "\n".join((TEXTS / f"{name}.md").read_text("utf-8").strip() for name in names)

    def update(self, session: Session) -> None:
        self._told = self._told or _last_note(session)
        if self._told and (facts := _facts(session)) != self._told:
            session.log.append(Note(facts, PIN))
            self._told = facts


def _facts(session: Session) -> str:
    """An agent that is read-only says so itself, so that is left out here."""
    policy = session.limits.policy
    if session.limits.in_force is None:
        return "Commands now run without a sandbox."
    folders = ", ".join(map(str, policy.writable))
    network = "open" if policy.network else "limited to the hosts that the user allows"
    lines = [f"The workspace is now {folders}. The sandbox's network is {network}."]
    if session.state(State).chose_read_only:
        lines.append("The user has made the sandbox read-only.")
    return " ".join(lines)


def _last_note(session: Session) -> str:
    """A resumed session starts from the config again, whatever the model was last told."""
    notes = (entry.data for entry in reversed(session.log.path()))
    return next((note.text for note in notes if isinstance(note, Note) and note.pin == PIN), "")
