"""Hidden .env files: telling the model and the user of them, and revealing one."""

import os
from dataclasses import replace
from pathlib import Path

from pegboard import Action, Call, Choice, Launch, Notice, PegboardError, Question, Result, Session
from pegboard_guards import can_ask, can_set, require_settable
from pegboard_protection._fixtures import changed_since
from pegboard_protection._hidden_note import HiddenNote, names
from pegboard_protection._limits import follow_config, is_env_file
from pegboard_protection._settings import TABLES
from pegboard_protection._state import State

SETTING = "plugins.protection.reveal"
SPELLINGS = tuple(f"plugins.{table}.reveal" for table in TABLES)
CHOICES = (Choice("y", "yes, for this session"), Choice("n", "no"))


class EnvFiles:
    def __init__(self) -> None:
        self._last_hidden: tuple[Path, ...] = ()
        self._in_project: list[Path] = []
        self._note = HiddenNote()
        self._told: set[Path] = set()
        self._refused: set[Path] = set()

    def prepare(self, session: Session, launch: Launch) -> None:
        """Hide fixtures that have changed, and note which files the program cannot read.

        The session's limits have only patterns for most. The launch has the paths that match.
        """
        if changed := changed_since(session):
            launch.policy = replace(launch.policy, hidden=(*launch.policy.hidden, *changed))
        if (policy := launch.policy).hidden != self._last_hidden:
            self._last_hidden = policy.hidden
            roots = (*session.limits.policy.writable, session.board.project)
            hidden = dict.fromkeys(policy.hidden)  # A rule and the pattern may both hide a file.
            self._in_project = [p for p in hidden if any(map(p.parent.is_relative_to, roots))]

    async def news(self, session: Session, action: Action, result: Result) -> str | None:
        """Name the hidden files that may explain what a command gave."""
        is_confined = session.limits.in_force and not action.unconfined
        if not (self._in_project and is_confined and "hidden" in await session.limits.guarantees()):
            return None
        state, present = session.state(State), list(filter(os.path.exists, self._in_project))
        env_files = list(filter(is_env_file, present))
        denied = [path for path in present if state.denies_reading(path) and not is_env_file(path)]
        way = "Only the user can reveal them."
        if may_reveal := [path for path in env_files if _may_reveal(session, path)]:
            self._tell_user(session, may_reveal)
            if can_ask(session):
                way = "If one is needed, read it: that asks the user to reveal it."
        command = action.effects.command or ""
        note = self._note.after(session, command, result, env_files, denied, way)
        if _is_from_the_model(session, action.call):
            return note
        # Another plugin wants only the output, and may put it in the user's message.
        if note and note not in state.for_next_request:
            state.for_next_request.append(note)
        return None

    def _tell_user(self, session: Session, paths: list[Path]) -> None:
        if new := [path for path in paths if path not in self._told]:
            self._told.update(new)
            how = "type /reveal" if session.interactive else f"set {SETTING}"
            session.emit(Notice(f"Commands cannot read {names(session, new)}. To let them, {how}."))

    async def ask_about(self, session: Session, action: Action) -> None:
        """Offer to reveal what a call wants to read. The call is refused if it stays hidden."""
        for path in action.effects.reads:
            if path in self._refused or not (can_ask(session) and _may_reveal(session, path)):
                continue
            if _is_from_the_model(session, action.call) and not await _agreed(session, [path]):
                self._refused.add(path)

    async def command(self, session: Session, argument: str) -> str:
        """`/reveal FILE`, or without a file, a question about all that are hidden."""
        if argument:
            path = session.files.resolve(argument.strip("'\""))
            for key in SPELLINGS:
                require_settable(session, key, [str(path)])
            if not _may_reveal(session, path):
                raise PegboardError(f"{argument} is not a hidden .env file, or a rule denies it.")
            reveal(session, found := [path])
        else:
            known = sorted({*self._told, *session.cwd.glob(".env*")})
            found = [
                path for path in map(session.files.resolve, known) if _may_reveal(session, path)
            ]
            if not found:
                return "No .env file is hidden here that could be revealed."
            if not await _agreed(session, found):
                return "They stay hidden."
        return f"Revealed for this session: {names(session, found)}. {SETTING} makes that last."


def reveal(session: Session, paths: list[Path]) -> None:
    state = session.state(State)
    state.revealed += paths
    follow_config(session, again=True)
    if session.parent:
        reveal(session.parent, paths)


def hide_again(session: Session, path: Path) -> None:
    session.state(State).revealed.remove(path)
    follow_config(session, again=True)


def _is_from_the_model(session: Session, call: Call) -> bool:
    """An attachment is read too, and a program that sends one does not expect a question."""
    steps = (message.calls for message in reversed(session.messages) if message.calls)
    return any(each.id == call.id for each in next(steps, ()))


def _may_reveal(session: Session, path: Path) -> bool:
    """Only what is hidden for being a .env file, and for no other reason."""
    policy = session.limits.in_force
    if policy is None or policy.can_read(path) or not os.path.isfile(path):
        return False
    if session.state(State).denies_reading(path) or not policy.can_read(path.parent):
        return False
    for_its_name = is_env_file(path) or path == session.files.resolve(".env")
    return for_its_name and all(can_set(session, key, [str(path)]) for key in SPELLINGS)


async def _agreed(session: Session, paths: list[Path]) -> bool:
    text = f"Reveal {names(session, paths)}? Commands and the model could then read its secrets."
    answer = await session.ask(Question(text, CHOICES))
    if agreed := bool(answer and answer.key == "y"):
        reveal(session, paths)
    return agreed
