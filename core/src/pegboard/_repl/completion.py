"""Completing the names of slash commands."""

from collections.abc import Iterable

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from pegboard._repl.conversation import Conversation
from pegboard._types.text import printable


class CommandCompleter(Completer):
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        if typed.startswith("/") and " " not in typed:
            for name, command in sorted(self._conversation.commands.items()):
                if f"/{name}".startswith(typed):
                    yield Completion(f"/{name}", -len(typed), display_meta=printable(command.help))
