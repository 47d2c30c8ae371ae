"""The keys that a bare conversation needs."""

import time

from prompt_toolkit.filters import Condition, has_completions, has_focus, vi_insert_mode
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.key_binding.key_processor import KeyProcessor

from pegboard._repl.screen import Screen

ESCAPE_SECONDS = 0.04
BURST_SECONDS = 0.05


def bind_keys(screen: Screen) -> KeyBindings:
    keys, draft = KeyBindings(), screen.draft
    at_prompt = has_focus(draft)
    asking = Condition(lambda: screen.dialog is not None)
    busy = Condition(lambda: screen.seconds_busy is not None)
    empty = Condition(lambda: not draft.text)
    pasting_until = 0.0

    @keys.add("enter", filter=at_prompt)
    def enter(event: KeyPressEvent) -> None:
        nonlocal pasting_until
        chosen = draft.complete_state and draft.complete_state.current_completion
        if chosen and chosen.text.startswith("@"):  # Enter accepts the file, and sends nothing.
            draft.insert_text(" ")
        # Nobody types this fast: it is a paste, from a terminal that does not bracket them.
        elif event.key_processor.input_queue or time.monotonic() < pasting_until:
            pasting_until = time.monotonic() + BURST_SECONDS
            draft.insert_text("\n")
        else:
            screen.submit()

    @keys.add("escape", "enter", filter=at_prompt)
    @keys.add("c-j", filter=at_prompt)
    def newline(event: KeyPressEvent) -> None:
        draft.insert_text("\n")

    # With vi keys, Escape also leaves insert mode, which is what it means if there is a draft.
    @keys.add("escape", filter=asking | has_completions | (busy & (empty | ~vi_insert_mode)))
    def escape(event: KeyPressEvent) -> None:
        if screen.dialog:
            screen.dialog.close()
        elif draft.complete_state:
            draft.cancel_completion()
        else:
            screen.interrupt()

    @keys.add("c-c", filter=at_prompt | asking)
    @keys.add("<sigint>")
    def control_c(event: KeyPressEvent) -> None:
        if screen.dialog:
            screen.dialog.close()
        elif draft.text:
            screen.clear_draft()
        elif busy():
            screen.interrupt()
        elif screen.about_to_leave:
            screen.leave()
        else:
            screen.about_to_leave = True

    @keys.add("c-z")
    def suspend(event: KeyPressEvent) -> None:
        screen.app.suspend_to_background()

    @keys.add("c-d", filter=at_prompt & empty)
    def leave(event: KeyPressEvent) -> None:
        screen.leave()

    return keys


def time_escape(screen: Screen) -> None:
    """Escape alone acts at once, while a sequence such as Ctrl-X Ctrl-E may take its time."""

    def after_key(keys: KeyProcessor) -> None:
        alone = [press.key for press in keys.key_buffer] == ["escape"]
        screen.app.timeoutlen = ESCAPE_SECONDS if alone else 1.0

    screen.app.ttimeoutlen = ESCAPE_SECONDS
    screen.app.key_processor.after_key_press += after_key
