"""The keys beyond those of a bare conversation."""

from collections import deque
from collections.abc import Awaitable, Callable

from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from pegboard import (
    Board,
    Call,
    CallStarted,
    Entry,
    Event,
    Message,
    PegboardError,
    Repl,
    Result,
)
from pegboard_tui._images import Images, JoinedImages, mention
from pegboard_tui._pastes import Pastes
from pegboard_tui._settings import DEFAULT_KEYS, Action, Settings

EXPANDABLE = 50


def bind_keys(
    board: Board, images: Images | None, repl: Repl, pastes: Pastes, results: "Results"
) -> KeyBindings:
    """There are no `images` where the session cannot be sent a file."""
    keys, draft = KeyBindings(), repl.draft

    def edit() -> None:
        draft.text = pastes.expand(draft.text)
        draft.tempfile_suffix = ".md"
        draft.open_in_editor()

    def insert_words(words: list[str]) -> None:
        gap = " " if draft.document.char_before_cursor.strip() else ""
        draft.insert_text(f"{gap}{' '.join(words)} ")

    async def attach(saving: Awaitable[str]) -> None:
        try:
            insert_words([pastes.fold_image(mention(await saving))])
        except PegboardError as error:
            repl.say(str(error), "yellow")

    def paste_image() -> None:
        if images:
            repl.app.create_background_task(attach(images.from_clipboard()))
        else:
            repl.say("The session runs elsewhere. Attach an image there, as @FILE.", "yellow")

    actions: dict[Action, Callable[[], object]] = {
        "newline": lambda: draft.insert_text("\n"),
        "queue": lambda: repl.submit(later=True),
        "withdraw": repl.withdraw,
        "expand": results.expand,
        "editor": edit,
        "image": paste_image,
    }
    for action, sequence in (DEFAULT_KEYS | board.settings(Settings).keys).items():
        try:
            keys.add(*sequence.split())(_ignoring_event(actions[action]))
        except (ValueError, AssertionError):
            problem = f"plugins.tui.keys.{action}: there is no key {sequence!r}. See /keys."
            repl.say(problem, "yellow")
            keys.add(*DEFAULT_KEYS[action].split())(_ignoring_event(actions[action]))
    keys.add("c-x", "c-e")(_ignoring_event(edit))

    @keys.add("<bracketed-paste>")
    def paste(event: KeyPressEvent) -> None:
        # A command's argument, or a mention that has been begun, takes a path as it is.
        is_literal = draft.text.startswith(("!", "/")) or draft.document.char_before_cursor == "@"
        paths = images.dropped(event.data) if images and not is_literal else []
        if not event.data:  # What some terminals send when the clipboard holds an image.
            paste_image()
        elif not paths:
            draft.insert_text(pastes.fold(event.data))
        elif isinstance(images, JoinedImages):
            for path in paths:
                repl.app.create_background_task(attach(images.from_file(path)))
        else:
            insert_words(list(map(mention, paths)))

    return keys


def describe_keys(board: Board) -> str:
    bound = DEFAULT_KEYS | board.settings(Settings).keys
    rows = {
        "Enter": "send; during a turn, steer it",
        _spelt(bound["queue"]): "send once the turn has ended",
        _spelt(bound["withdraw"]): "take back what waits to be sent",
        f"Alt-Enter, {_spelt(bound['newline'])}": "new line",
        "Esc": "stop the turn",
        "Tab": "complete /commands and @files",
        "Shift-Tab": "switch between build and plan",
        "Up, Ctrl-R": "earlier messages; search them",
        _spelt(bound["editor"]): "edit the message in $EDITOR",
        _spelt(bound["expand"]): "show a call's whole result",
        _spelt(bound["image"]): "paste an image from the clipboard",
        "Ctrl-B": "send the running command to the background",
        "Ctrl-Z": "suspend; fg comes back",
        "Ctrl-C": "close, clear, stop; twice to leave",
    }
    width = max(map(len, rows))
    return "\n".join(f"{key:{width}}  {meaning}" for key, meaning in rows.items())


def _spelt(sequence: str) -> str:
    return sequence.replace("escape ", "alt-").replace("c-", "ctrl-").title()


def _ignoring_event(action: Callable[[], object]) -> Callable[[KeyPressEvent], None]:
    def handler(event: KeyPressEvent) -> None:
        action()

    return handler


class Results:
    """Each press shows one more result in full, going back from the latest."""

    def __init__(self, repl: Repl) -> None:
        self._repl = repl
        self._calls: dict[str, Call] = {}
        self._unshown: deque[tuple[Call, Result]] = deque(maxlen=EXPANDABLE)

    def hear(self, event: Event) -> None:
        match event:
            case Entry(data=Message() as message):
                self._calls |= {call.id: call for call in message.calls}
            case CallStarted(action):
                self._calls[action.call.id] = action.call
            case Entry(data=Result() as result) | (Result() as result):
                self._unshown.append((self._calls.pop(result.call_id, Call("call")), result))

    def expand(self) -> None:
        if not self._unshown:
            self._repl.say("There is no earlier result to show.", "dim")
            return
        call, result = self._unshown.pop()
        self._repl.say(f"• {call.summary}, in full:", "bold")
        if (command := str(call.arguments.get("command", "")).strip()) not in call.summary:
            self._repl.say(command, "dim")
        body = (result.view and result.view.folded and result.view.body) or result.text
        for text in (*(change.diff for change in result.changes), body):
            self._repl.say(text.rstrip("\n"))
