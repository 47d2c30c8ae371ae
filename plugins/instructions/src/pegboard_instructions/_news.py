"""Telling the model of what has changed since the system prompt, which stays as it was."""

import re

from pegboard import Note, Notice, Prefix, Session
from pegboard_instructions._files import instruction_layers
from pegboard_instructions._project import branch_of

BRANCH_PIN = "branch"
BRANCH_NOTE = "The git branch is now: "
FILE_PIN = "instructions "
READ_IT = "The instructions in {} are new or have changed. Read them, and follow that version."
HOLDS_NO_LONGER = "The instructions that were in {} hold no longer."


class Known:
    """What the model has been told."""

    def __init__(self) -> None:
        self.in_prompt: dict[str, str] | None = None
        """The text of each file of instructions, once this run has made the prompt."""
        self.told: dict[str, tuple[str, str]] = {}
        """By each note's entry: the file that it named, and that file's text then."""
        self.branch: str | None = None
        """None until it has been looked up in the log, which a rewind may have changed."""


def tell_of_instructions(session: Session) -> None:
    """The model reads the file itself, so that plugins which screen its prompt are not bypassed."""
    known = session.state(Known)
    if known.in_prompt is None:
        return
    now = {layer.name: layer.text for layer in instruction_layers(session)}
    standing = (entry.id for entry in session.log.path())  # A rewind takes notes back.
    before = known.in_prompt | dict(known.told[id] for id in standing if id in known.told)
    for label in before | now:
        if (text := now.get(label, "")) == before.get(label, ""):
            continue
        can_read = session.limits.can_read(session.files.resolve(label))
        note = (READ_IT if can_read else "") if text else HOLDS_NO_LONGER
        entry = session.log.append(Note(note.format(label), FILE_PIN + label))
        known.told[entry.id] = label, text
        told_too = ", and the model is told" if note else ""
        session.emit(Notice(f"{label} has changed{told_too}. /reload updates the system prompt."))


def tell_of_branch(session: Session) -> None:
    known, now = session.state(Known), branch_of(session.board.project)
    if known.branch is None:
        known.branch = _last_branch_told(session) or now
    if now and now != known.branch:
        session.log.append(Note(BRANCH_NOTE + now, BRANCH_PIN))
        known.branch = now


def _last_branch_told(session: Session) -> str | None:
    """By the latest note, or else by the first system prompt."""
    records = [entry.data for entry in session.log.path()]
    for record in reversed(records):
        if isinstance(record, Note) and record.pin == BRANCH_PIN:
            return record.text.removeprefix(BRANCH_NOTE)
    layers = next((each.layers for each in records if isinstance(each, Prefix)), ())
    overview = "".join(each.text for each in layers if each.name == "project")
    found = re.search(r"(?m)^Branch: (.*)", overview)
    return found[1] if found else None
