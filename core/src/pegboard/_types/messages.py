"""What is said in a conversation, in no provider's format.

`opaque` holds whatever a provider must get back, such as a signature. It is replayed only to the
model that made it. If the server refuses a signature, all of it is left out, apart from what a
`Text` has under the key `unsigned`.
"""

import binascii
import json
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from pegboard._types.errors import PegboardError

Json = dict[str, Any]

MAX_NESTING = 64
MAX_IMAGE_BYTES = 20 << 20
IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF.{4}WEBP",
}


@dataclass(frozen=True)
class Text:
    text: str
    opaque: Json | None = None
    type: Literal["text"] = field(default="text", repr=False)


@dataclass(frozen=True)
class Thinking:
    text: str
    opaque: Json | None = None
    type: Literal["thinking"] = field(default="thinking", repr=False)


@dataclass(frozen=True)
class Image:
    media_type: str
    base64: str = field(repr=False)
    type: Literal["image"] = field(default="image", repr=False)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Image | None":
        """None unless it is a PNG, JPEG, GIF or WebP. Raises `PegboardError` if it is too large."""
        for media_type, signature in IMAGE_SIGNATURES.items():
            if re.match(signature, data):
                if len(data) > MAX_IMAGE_BYTES:
                    raise PegboardError(f"The image is over {MAX_IMAGE_BYTES >> 20} MiB.")
                return cls(media_type, binascii.b2a_base64(data, newline=False).decode())
        return None


@dataclass(frozen=True)
class Call:
    """The model's wish to run a tool. With a `problem` it is answered, but never run."""

    name: str
    arguments: Json = field(default_factory=dict)
    id: str = ""
    problem: str = ""
    opaque: Json | None = None
    type: Literal["call"] = field(default="call", repr=False)
    title: str = field(default="", repr=False, compare=False)
    """What its tool's `title` says of it. Pegboard fills this in; show `summary`."""

    @property
    def summary(self) -> str:
        """One short line for people: its title, or else the tool and its most telling argument."""
        telling = [self.arguments.get(key) for key in ("command", "pattern", "path")]
        texts = (value for value in (*telling, *self.arguments.values()) if isinstance(value, str))
        line, more, _ = (self.title or next(texts, "")).strip().partition("\n")
        short = f"{line[:200]}{' …' if more or len(line) > 200 else ''}"
        return short if self.title else f"{self.name} {short}".strip()

    @classmethod
    def parse(cls, name: str, arguments: str, id: str = "", opaque: Json | None = None) -> "Call":
        """Build a call from arguments as a model wrote them, however badly."""
        try:
            return cls(name, _parse_object(arguments.strip() or "{}"), id, opaque=opaque)
        except (ValueError, RecursionError) as error:
            problem = f"The arguments are not a valid JSON object ({error})."
            return cls(name, {}, id, problem, opaque)


@dataclass(frozen=True)
class Change:
    """One file that a call changed. `path` is absolute."""

    path: str
    kind: Literal["add", "update", "delete"]
    diff: str


@dataclass(frozen=True)
class View:
    """What people are shown in place of a result's text, in the REPL, the page and editors."""

    body: str = ""
    syntax: str = "text"
    """`text`, `markdown`, `diff`, or the name of a language to colour it as."""
    folded: bool = False
    """Show at most its first lines, until the user asks for the rest."""
    tail: bool = False
    """If it is shortened, keep its last lines instead, as for a command's output."""
    excerpt: int | None = None
    """In place of `body`: so many characters from the start of the result's text."""
    marks: tuple[str, ...] = ()
    """A few words each, to follow the call's title: `exit 1`, `3 matches`."""
    notes: str = ""
    """News to show after the body. Pegboard adds the text that `pegboard_after_call` gave."""
    minor: bool = False
    """The call only looked at something. If they go well, such calls in a row share one line."""


@dataclass(frozen=True)
class Remark:
    """Text that `pegboard_after_call` adds for the model. People see only the `marks`."""

    text: str
    marks: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Result:
    """The answer to a call. The model sees `text` and `images`; the rest is for front ends.

    In `details`, `exit_code` is a command's, and `show_all` asks that the text not be shortened.
    `todos` is the task list, each item with `text` and `status`. `waiting` marks a call that only
    waited for work in the background, and so may be repeated. `job` is the number of the command in
    the background whose output the text is.
    """

    text: str
    status: Literal["ok", "error", "denied", "interrupted"] = "ok"
    images: tuple[Image, ...] = ()
    details: Json = field(default_factory=dict)
    changes: tuple[Change, ...] = ()
    call_id: str = ""
    type: Literal["result"] = field(default="result", repr=False)
    view: View | None = None
    """Unless you set one, Pegboard fills this in from the tool's `show`."""


Block = Text | Thinking | Image | Call | Result
Origin = Literal["user", "assistant", "tool", "note", "summary", "attachment"]


@dataclass(frozen=True)
class Message:
    """A `tool` message holds the results of all calls of the message before it, in their order."""

    role: Literal["user", "assistant", "tool"]
    blocks: tuple[Block, ...]
    model: str = ""
    origin: Origin | None = field(default=None, compare=False)
    """Who it is from; by default, its role. A note, summary or attachment has the role `user`."""
    title: str = field(default="", repr=False, compare=False)
    """What people know it by, if not by its text: the slash command that sent it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "origin", self.origin or self.role)

    @classmethod
    def user(cls, text: str, *images: Image, title: str = "") -> "Message":
        return cls("user", (Text(text), *images), title=title.strip())

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.blocks if isinstance(block, Text))

    @property
    def calls(self) -> tuple[Call, ...]:
        return tuple(block for block in self.blocks if isinstance(block, Call))

    @property
    def results(self) -> tuple[Result, ...]:
        return tuple(block for block in self.blocks if isinstance(block, Result))


def _parse_object(text: str) -> Json:
    value = json.loads(text, strict=False, object_pairs_hook=_one_value_a_key)
    if not isinstance(value, dict):
        raise ValueError(f"found a {type(value).__name__}")
    _check_depth(value, MAX_NESTING)
    json.dumps(value, allow_nan=False)  # NaN would make every later request invalid.
    return value


def _one_value_a_key(pairs: list[tuple[str, Any]]) -> Json:
    found: Json = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise ValueError(f"{key!r} is given twice, with different values")
    return found


def _check_depth(value: object, room: int) -> None:
    if isinstance(value, dict | list):
        if not room:
            raise ValueError(f"nested more than {MAX_NESTING} deep")
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, room - 1)
