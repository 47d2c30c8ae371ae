"""What a small model has to be told, and a larger one works out for itself."""

from pathlib import Path

from pegboard import Action, FileIndex, Result, Session

MAX_URGINGS = 2
MAX_FILES = 40


def prompt(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8").strip()


class Coach:
    def __init__(self) -> None:
        self._urgings, self._mending = 0, False
        self._listing = ""

    async def begin(self, session: Session) -> str | None:
        """It guesses at the names of files, rather than look. So list them, when they change."""
        self._urgings, self._mending = 0, False
        index = session.board.service(FileIndex)
        names = await index.list_files(session) if index else ()
        nearest = sorted(names, key=lambda name: (name.count("/"), name))[:MAX_FILES]
        more = f" and {len(names) - MAX_FILES} more" if len(names) > MAX_FILES else ""
        known, self._listing = self._listing, ", ".join(nearest) + more
        return f"The project's files: {self._listing}" if names and self._listing != known else None

    def watch(self, action: Action, result: Result) -> None:
        if not action.effects.read_only:  # Reading a file again does not mend a failed edit.
            self._mending = result.status == "error" and bool(action.effects.writes)

    def urge(self, session: Session) -> str | None:
        """It tends to report a failed call and give up. Once told, it often mends it."""
        results = [result for message in session.messages[-2:] for result in message.results]
        failed = results and (results[-1].status == "error" or self._mending)
        if self._urgings == MAX_URGINGS or not failed:
            return None
        self._urgings += 1
        return prompt("go-on.md")
