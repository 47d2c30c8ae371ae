"""Telling the model of what has changed since the system prompt, which stays as it was."""

import re
from collections.abc import Iterator

from pegboard import Note, Notice, Prefix, Session
from pegboard_instructions._files import instruction_layers
from pegboard_instructions._project import branch_of

BRANCH_PIN = "branch"
BRANCH_NOTE = "The git branch is now: "
FILE_PIN = "instructions "


class Known:
    """What the model has been told."""

    def __init__(self) -> None:
        self.in_prompt: dict[str, str] | None = None
        """The text of each file of instructions, once this run has made the prompt."""
        self.branch: str | None = None
        """None until it has been looked up in the log, which a rewind may have changed."""


def tell_of_instructions(session: Session) -> None:
    now = {layer.name: layer.text for layer in instruction_layers(session)}
    in_prompt = session.state(Known).in_prompt
    known = dict(now if in_prompt is None else in_prompt)
    for record in _records(session):
        if isinstance(record, Note) and record.pin.startswith(FILE_PIN):
            known[record.pin.removeprefix(FILE_PIN)] = record.text.partition("\n\n")[2]
    for label in {**known, **now}:
        if (text := now.get(label, "")) != known.get(label, ""):
            news = "is new or has changed. Follow only this version" if text else "holds no longer"
            session.log.append(Note(f"{label} {news}.\n\n{text}".strip(), FILE_PIN + label))
            session.emit(Notice(f"{label} has changed, and the model is told."))


def tell_of_branch(session: Session) -> None:
    known, now = session.state(Known), branch_of(session.board.project)
    if known.branch is None:
        known.branch = [now, *_branches_told(session)][-1]
    if now and now != known.branch:
        session.log.append(Note(BRANCH_NOTE + now, BRANCH_PIN))
        known.branch = now


def _branches_told(session: Session) -> Iterator[str]:
    in_prompt = None
    for record in _records(session):
        if isinstance(record, Note) and record.pin == BRANCH_PIN:
            yield record.text.removeprefix(BRANCH_NOTE)
        elif isinstance(record, Prefix) and in_prompt is None:
            in_prompt = "".join(each.text for each in record.layers if each.name == "project")
            yield from re.findall(r"(?m)^Branch: (.*)", in_prompt)


def _records(session: Session) -> Iterator[object]:
    return (entry.data for entry in session.log.path())
