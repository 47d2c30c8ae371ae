"""`/sessions`: a searchable list beside a preview, on a screen of its own."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from prompt_toolkit.application import Application, in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.data_structures import Point
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    BufferControl,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    VSplit,
    Window,
)
from prompt_toolkit.layout.processors import BeforeInput

from pegboard import (
    Catalog,
    Message,
    PegboardError,
    Session,
    SessionInfo,
    call_blocking,
    path_to,
    printable,
)

LISTED = 500
PREVIEWED = 12
HELP = "Enter resume · ^F fork · ^R rename · ^X archive · Esc back"


async def browse(session: Session, catalog: Catalog, search: str) -> str | None:
    """The id of the session to go to, if one was chosen."""
    browser = _Browser(session, catalog, search)
    async with in_terminal():
        chosen = await browser.app.run_async(handle_sigint=False)
    await asyncio.gather(*browser.saving)
    return chosen


class _Browser:
    def __init__(self, session: Session, catalog: Catalog, search: str) -> None:
        self._session, self._catalog = session, catalog
        self.saving: list[asyncio.Task[None]] = []
        self._in_order = asyncio.Lock()
        self._found: list[SessionInfo] = []
        self._index = 0
        self._preview: StyleAndTextTuples = []
        self._footer = HELP
        self._search = search
        self._renaming = False
        self._input = Buffer(
            document=Document(search), multiline=False, on_text_changed=lambda _: self._typed()
        )
        self.app: Application[str | None] = Application(
            self._layout(), key_bindings=self._keys(), full_screen=True
        )
        self.app.ttimeoutlen = 0.04
        self._refresh()

    def _layout(self) -> Layout:
        label = BeforeInput(lambda: "New title: " if self._renaming else "Search: ", "bold")
        rows = FormattedTextControl(
            self._rows, get_cursor_position=lambda: Point(0, 2 * self._index + 1)
        )
        half = Dimension(weight=1, preferred=1)
        panes = [
            Window(rows, width=half),
            Window(FormattedTextControl(lambda: self._preview), width=half, wrap_lines=True),
        ]
        return Layout(
            HSplit(
                [
                    Window(BufferControl(self._input, [label]), height=1),
                    Window(char="─", height=1, style="dim"),
                    VSplit(
                        [
                            panes[0],
                            Window(char="│", width=1, style="dim"),
                            Window(width=1),
                            panes[1],
                        ]
                    ),
                    Window(char="─", height=1, style="dim"),
                    Window(FormattedTextControl(lambda: self._footer), height=1, style="dim"),
                ]
            )
        )

    def _rows(self) -> StyleAndTextTuples:
        rows: StyleAndTextTuples = []
        for index, info in enumerate(self._found):
            style, mark = ("bold ansicyan", "›") if index == self._index else ("", " ")
            facts = [time.strftime("%Y-%m-%d %H:%M", time.localtime(info.updated))]
            if info.id == self._session.id:
                facts.append("current")
            if info.archived:
                facts.append("archived")
            title = " ".join(printable(info.title).split()) or "(no title)"
            rows += [(style, f"{mark} {title}\n"), ("dim", f"  {' · '.join(facts)}\n")]
        return rows or [("dim", "  No sessions were found.\n")]

    def _refresh(self) -> None:
        found = self._catalog.list_sessions(self._session.cwd, self._search)
        # An archived session is out of sight, but a search still finds it.
        listed = (
            each for each in found if not each.subagent and (self._search or not each.archived)
        )
        blank = None if self._session.messages else self._session.id  # It has nothing to resume.
        self._found = [each for each in listed if each.id != blank][:LISTED]
        self._move(0)

    def _move(self, rows: int) -> None:
        self._index = max(min(self._index + rows, len(self._found) - 1), 0)
        entries = self._catalog.read_session(self._found[self._index].id) if self._found else ()
        said = [entry.data for entry in path_to(entries) if isinstance(entry.data, Message)]
        self._preview = []
        for message in [each for each in said if each.text][:PREVIEWED]:
            text = printable(message.text[:400]).strip().expandtabs(4)
            self._preview.append(
                ("bold", f"> {text}\n\n") if message.origin == "user" else ("", f"{text}\n\n")
            )

    def _typed(self) -> None:
        if not self._renaming:
            self._search, self._index = self._input.text, 0
            self._attempt(self._refresh)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            self._footer = HELP
            action()
        except PegboardError as error:
            self._footer = printable(str(error))

    def _save(self, change: Callable[[], Awaitable[None]]) -> None:
        """In the background, as a write may have to wait for another program's lock."""

        async def save() -> None:
            try:
                async with self._in_order:
                    await change()
                self._attempt(self._refresh)
            except PegboardError as error:
                if not self.app.is_running:
                    raise
                self._footer = printable(str(error))
            self.app.invalidate()

        self._footer = "Saving…"
        self.saving.append(asyncio.create_task(save()))

    def _enter(self) -> None:
        if self._renaming:
            id, title = self._found[self._index].id, self._input.text
            self._rename(False)
            self._save(lambda: call_blocking(self._catalog.update_session, id, title=title))
        else:
            self.app.exit(result=self._found[self._index].id)

    def _rename(self, begin: bool) -> None:
        self._renaming = True
        self._input.document = Document(self._found[self._index].title if begin else self._search)
        self._renaming = begin
        self._refresh()

    def _fork(self) -> None:
        id = self._found[self._index].id

        async def fork() -> None:
            copy = await call_blocking(self._catalog.fork_session, id)
            if self.app.is_running and not self.app.is_done:
                self.app.exit(result=copy)

        self._save(fork)

    def _archive(self) -> None:
        info, update = self._found[self._index], self._catalog.update_session
        self._save(lambda: call_blocking(update, info.id, archived=not info.archived))

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()
        actions: dict[str, Callable[[], object]] = {
            "up": lambda: self._move(-1),
            "down": lambda: self._move(1),
            "pageup": lambda: self._move(-10),
            "pagedown": lambda: self._move(10),
            "c-f": self._fork,
            "c-r": lambda: self._rename(True),
            "c-x": self._archive,
        }
        choosing = Condition(lambda: bool(self._found) and not self._renaming)

        def act(event: KeyPressEvent) -> None:
            self._attempt(actions[event.key_sequence[0].key])

        for key in actions:
            keys.add(key, filter=choosing, eager=True)(act)

        @keys.add("enter")
        def enter(event: KeyPressEvent) -> None:
            if self._found:
                self._attempt(self._enter)

        @keys.add("escape", eager=True)
        @keys.add("c-c")
        def back(event: KeyPressEvent) -> None:
            if self._renaming:
                self._rename(False)
            else:
                self.app.exit(result=None)

        return keys
