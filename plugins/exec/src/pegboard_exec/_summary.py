"""What a run really changed and ran, whatever the model says of it."""

from collections.abc import Sequence

from pegboard import Action, ChangedFiles, ChangeRecord, Entry, Message, Result, Session

MAX_LISTED = 20
MAX_COMMAND_WIDTH = 120
NO_RECORD = "What commands changed, as no plugin such as undo records it."


class Summary:
    """Make it before the turn. Of a resumed session, it tells only of what follows."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._known_entries = len(session.log.entries)
        self._commands: dict[tuple[str, str], tuple[str, str]] = {}
        """Each command and how it ended, by the ids of its session and its call."""
        self._may_have_changed = False

    def starting(self, session: Session, action: Action | None) -> None:
        """The session or one of its sub-agents is about to run something, or to write files."""
        self._may_have_changed = True
        if action and action.effects.command is not None:
            self._commands[session.id, action.call.id] = action.effects.command, "interrupted"

    def ended(self, session: Session, action: Action, result: Result) -> None:
        if (key := (session.id, action.call.id)) in self._commands:
            self._commands[key] = self._commands[key][0], _ending(result)

    async def lines(self) -> list[str]:
        """Empty if the model never replied and nothing was done, as when its key is wrong."""
        entries = self._session.log.entries[self._known_entries :]
        messages = (entry.data for entry in entries if isinstance(entry.data, Message))
        if not (self._may_have_changed or any(each.role == "assistant" for each in messages)):
            return []
        changed = await self._changed(entries) if self._may_have_changed else ChangedFiles()
        return [*self._file_lines(changed), *self._command_lines()]

    async def _changed(self, entries: Sequence[Entry]) -> ChangedFiles:
        if not (record := self._session.board.service(ChangeRecord)):
            return _by_file_tools(entries, [NO_RECORD] if self._commands else [])
        try:
            return await record.changed_files(self._session, entries)
        except Exception as error:  # The answer must still be printed.
            return _by_file_tools(
                entries, [f"What commands changed, as the record failed: {error}"]
            )

    def _file_lines(self, changed: ChangedFiles) -> list[str]:
        label = self._session.files.label
        kinds = {"updated": changed.updated, "deleted": changed.deleted, "added": changed.added}
        files = [f"{kind} {label(path)}" for kind, paths in kinds.items() for path in paths]
        if files:
            lines = [f"Changed {_count(len(files), 'file')}:", *_indented(files)]
        elif changed.gaps:
            lines = ["No file is known to have changed."]
        else:
            lines = ["No project file changed." if changed.ignored else "No file changed."]
        if changed.ignored:
            lines += ["Changed among what git leaves out:"]
            lines += _indented([label(folder) for folder in changed.ignored])
        if changed.gaps:
            lines += ["Not on record:", *_indented(changed.gaps)]
        return lines

    def _command_lines(self) -> list[str]:
        ran = [f"{_brief(command)} ({ending})" for command, ending in self._commands.values()]
        if not ran:
            return ["No command ran."]
        # The last ones are kept, as they say whether the work passed its tests.
        earlier = [f"… {len(ran) - MAX_LISTED:,} earlier"] if len(ran) > MAX_LISTED else []
        shown = [*earlier, *ran[-MAX_LISTED:]]
        return [f"Ran {_count(len(ran), 'command')}:", *(f"  {line}" for line in shown)]


def _by_file_tools(entries: Sequence[Entry], gaps: Sequence[str]) -> ChangedFiles:
    """What the results of calls report, which leaves out the work of commands."""
    results = (entry.data for entry in entries if isinstance(entry.data, Result))
    existed: dict[str, bool] = {}
    exists: dict[str, bool] = {}
    for change in (change for result in results for change in result.changes):
        existed.setdefault(change.path, change.kind != "add")
        exists[change.path] = change.kind != "delete"
    paths = sorted(exists)
    return ChangedFiles(
        added=tuple(path for path in paths if exists[path] and not existed[path]),
        updated=tuple(path for path in paths if exists[path] and existed[path]),
        deleted=tuple(path for path in paths if existed[path] and not exists[path]),
        gaps=tuple(gaps),
    )


def _ending(result: Result) -> str:
    if (code := result.details.get("exit_code")) is not None:
        return f"exit status {code}"
    return "left running" if result.status == "ok" else "did not finish"


def _brief(command: str) -> str:
    first, more, _ = command.strip().partition("\n")
    return f"{first[:MAX_COMMAND_WIDTH]}…" if more or len(first) > MAX_COMMAND_WIDTH else first


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _indented(items: Sequence[str]) -> list[str]:
    """A file's name may hold a line break, and must not pass for a line of ours."""
    more = [f"… and {len(items) - MAX_LISTED:,} more"] if len(items) > MAX_LISTED else []
    return ["  " + item.replace("\n", "\\n") for item in (*items[:MAX_LISTED], *more)]
