"""What a small model has to be told, and a larger one works out for itself."""

from collections.abc import Sequence
from pathlib import Path

from pegboard import Action, Entry, FileIndex, Session, TurnStarted

MAX_URGINGS = 2
MAX_FILES = 40


def prompt(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8").strip()


class Coach:
    def __init__(self) -> None:
        self._urgings, self._sent_back, self._ran_command = 0, False, False
        self._listing = ""

    async def begin(self, session: Session) -> str | None:
        """It guesses at the names of files, rather than look. So list them, when they change."""
        self._urgings, self._sent_back, self._ran_command = 0, False, False
        index = session.board.service(FileIndex)
        names = await index.list_files(session) if index else ()
        nearest = sorted(names, key=lambda name: (name.count("/"), name))[:MAX_FILES]
        more = f" and {len(names) - MAX_FILES} more" if len(names) > MAX_FILES else ""
        known, self._listing = self._listing, ", ".join(nearest) + more
        return f"The project's files: {self._listing}" if names and self._listing != known else None

    def watch(self, action: Action) -> None:
        self._ran_command |= action.effects.command is not None or action.effects.unknown

    async def urge(self, session: Session) -> str | None:
        """It tends to give up after a failure, or to report success. Told, it often mends it."""
        from pegboard_small._unfinished import EDITING_TOOLS, calls_in

        turn = _latest_turn(session.log.entries)
        if not self._sent_back and (reason := await self._unfinished(session, turn)):
            self._sent_back = True
            return reason
        # Failed edits were dealt with above. This is for a failed command or read.
        last_step = {each.call_id for said in session.messages[-2:] for each in said.results}
        for call, result in calls_in(turn)[-1:]:
            failed = result.status == "error" and call.name not in EDITING_TOOLS
            if failed and call.id in last_step and self._urgings < MAX_URGINGS:
                self._urgings += 1
                return prompt("go-on.md")
        return None

    async def _unfinished(self, session: Session, turn: Sequence[Entry]) -> str | None:
        from pegboard_small._unfinished import changed_by_commands, falsely_claimed, has_failed_edit

        by_commands = await changed_by_commands(session, turn) if self._ran_command else set()
        if has_failed_edit(session, turn, by_commands or set()):
            return prompt("failed-edit.md")
        if by_commands is not None and (truth := falsely_claimed(session, turn, by_commands)):
            return f"{truth} {prompt('false-claim.md')}"
        return None


def _latest_turn(entries: Sequence[Entry]) -> Sequence[Entry]:
    start = max(at for at, entry in enumerate(entries) if isinstance(entry.data, TurnStarted))
    return entries[start:]
