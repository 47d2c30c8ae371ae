"""The model's context: a pure function of the entries on the path to the head.

Whatever the entries hold, the messages that come out make a valid request.
"""

from collections.abc import Iterable
from dataclasses import replace

from pegboard._types.entries import Charge, Compaction, Entry, Note, Prefix
from pegboard._types.messages import Block, Call, Image, Message, Result, Text, Thinking

BYTES_PER_TOKEN = 3.5
IMAGE_TOKENS = 1500
UNANSWERED = Result("Interrupted. The call may or may not have had its effect.", "interrupted")
LOST_START = Note("The start of this conversation could not be read back.")
_WORDS = (Text, Thinking)


class History:
    def __init__(self) -> None:
        self.read(())

    def read(self, path: Iterable[Entry]) -> None:
        """Forget everything, and take in these entries."""
        self.prefix: Prefix | None = None
        self._messages: list[Message] = []
        self._pins: dict[str, Note] = {}
        self._ever_pinned: set[str] = set()
        # Nothing may come between calls and their results, so notes wait while calls are open.
        self._open: dict[str, Result | None] = {}
        self._waiting: list[Message] = []
        # The context's size in tokens, and how many of the messages that covers.
        self._counted = (0, 0)
        for entry in path:
            self.add(entry)

    @property
    def messages(self) -> list[Message]:
        return self._messages + self._closing()

    @property
    def size(self) -> int:
        """Tokens in the next request: the last count reported, and an estimate for what is new."""
        tokens, covered = self._counted
        # Kept, so that a step costs no more in a long history whose provider reports no counts.
        self._counted = (tokens + estimate_tokens(self._messages[covered:]), len(self._messages))
        return self._counted[0] + estimate_tokens(self._closing())

    @property
    def pinned(self) -> list[Message]:
        return [note.message for note in self._pins.values() if note.text]

    def was_pinned(self, message: Message) -> bool:
        """True also of a note that a later one with its pin has replaced."""
        return message.origin == "note" and message.text in self._ever_pinned

    @property
    def prefix_size(self) -> int:
        return _tokens(f"{self.prefix.system}{self.prefix.tools}") if self.prefix else 0

    def add(self, entry: Entry) -> None:
        match entry.data:
            case Message() as message:
                self._close()
                self._append(message)
                self._open = dict.fromkeys(call.id for call in message.calls)
            case Result(call_id=call_id) as result if call_id in self._open:
                self._open[call_id] = result
                if all(self._open.values()):
                    self._close()
            case Note() as note:
                if note.pin:
                    self._pins[note.pin] = note
                    self._ever_pinned.add(note.message.text)
                if note.text:
                    (self._waiting if self._open else self._messages).append(note.message)
            case Charge(purpose="turn", usage=usage, finished=True) if usage.input:
                self._counted = (usage.input + usage.output, len(self._messages))
            case Prefix() as prefix:
                self.prefix = prefix
                self._start_over(self.messages)
            case Compaction(messages=messages):
                pinned = (each for each in self.pinned if each not in messages)
                self._start_over([*messages, *pinned])

    def _start_over(self, messages: list[Message]) -> None:
        """Signed thinking holds only after the very request that led to it, so leave it out."""
        model = self.prefix.model if self.prefix else ""
        self._messages, self._open, self._waiting = [], {}, []
        self._counted = (self.prefix_size, 0)
        for message in messages:
            blocks: list[Block] = [b for b in message.blocks if not isinstance(b, Thinking)]
            if message.model != model:
                blocks = [unsigned(block) for block in blocks]
            self._append(replace(message, blocks=tuple(blocks)))

    def _append(self, message: Message) -> None:
        if any(not isinstance(b, _WORDS) for b in message.blocks) or message.text.strip():
            if not self._messages and message.role != "user":
                self._messages.append(LOST_START.message)
            self._messages.append(message)

    def _closing(self) -> list[Message]:
        results = [done or replace(UNANSWERED, call_id=id) for id, done in self._open.items()]
        return [Message("tool", tuple(results)), *self._waiting] if results else []

    def _close(self) -> None:
        if self._open:
            self._messages += self._closing()
            self._open, self._waiting = {}, []


def estimate_tokens(messages: Iterable[Message]) -> int:
    """A cautious guess that needs no tokenizer."""
    return sum(4 + sum(map(_block_tokens, message.blocks)) for message in messages)


def _block_tokens(block: Block) -> int:
    match block:
        case Image():
            return IMAGE_TOKENS
        case Call():
            return 8 + _tokens(f"{block.name}{block.arguments}")
        case Result():
            return 8 + _tokens(block.text) + IMAGE_TOKENS * len(block.images)
        case _:
            return _tokens(block.text)


def _tokens(text: str) -> int:
    return int(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def unsigned(block: Block) -> Block:
    return replace(block, opaque=None) if isinstance(block, Text | Call) else block
