"""Attaching what a message names: @file, @file:10-40, @folder, @shot.png, @"with spaces"."""

import os
import re
from collections.abc import Sequence

from pegboard import Entry, Json, Message, Note, Rewind, Session, Text
from pegboard_files._coverage import Coverage

MAX_ATTACHED = 20

_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]{1,1000})"|(\S{1,1000}))')
_LINES = re.compile(r"(.+):(\d{1,9})(?:-(\d{1,9}))?")
_IMAGE = re.compile(r"(?i)\.(png|jpe?g|gif|webp)$")


def pegboard_files_mentions(session: Session, text: str) -> Sequence[str] | None:
    """Name more files to attach to a message of the user's, as if each had been written with @."""


class Unread:
    """The user's messages that have not been looked through yet."""

    def __init__(self) -> None:
        self.texts: list[str] = []

    def hear(self, event: object) -> None:
        match event:
            case Entry(data=Message(origin="user") as message):
                self.texts.append(message.text)
            case Entry(data=Rewind()):  # They are no part of the conversation any more.
                self.texts.clear()


async def attach(session: Session) -> None:
    unread = session.state(Unread).texts
    names = dict.fromkeys(
        quoted or bare for text in unread for quoted, bare in _MENTION.findall(text)
    )
    for text in unread:
        for more in await session.board.call_hook(
            pegboard_files_mentions, session=session, text=text
        ):
            names |= dict.fromkeys(more or ())
    unread.clear()
    calls = [call for name in names if (call := _call_for(session, name))]
    if len(calls) > MAX_ATTACHED:
        session.warn(f"Only the first {MAX_ATTACHED} files are attached.")
    for tool, arguments in calls[:MAX_ATTACHED]:
        # Through the tool, so that the same policies decide what may be read.
        result, name = await session.call(tool, arguments), arguments["path"]
        if result.images:
            session.log.append(
                Message("user", (Text(f"{name}:"), *result.images), "", "attachment")
            )
        if result.images and not name.endswith(".ipynb"):  # A notebook has text besides.
            continue
        if result.status != "ok" or _IMAGE.search(name):
            why = "It is not an image." if result.status == "ok" else result.text
            session.warn(f"@{name} is not attached. {why}")
            if result.status == "ok":
                session.state(Coverage).forget(session.files.resolve(name))
        else:
            # What a file says must not pass for Pegboard's own words.
            content = re.sub("<(?=/?attached>)", "<\u200b", result.text)
            session.log.append(
                Note(f"The user attached {name}:\n<attached>\n{content}\n</attached>")
            )


def _call_for(session: Session, mention: str) -> tuple[str, Json] | None:
    """Other words that begin with @, such as a decorator or a package's scope, are left alone."""

    def exists(name: str) -> bool:
        return bool(name) and "\0" not in name and os.path.exists(session.files.resolve(name))

    name = mention if exists(mention) else mention.rstrip(".,;:!?)'")
    if not exists(name) and (lines := _LINES.fullmatch(name)) and exists(lines[1]):
        first, last = sorted([int(lines[2]), int(lines[3] or lines[2])])
        return "read", {"path": lines[1], "offset": first, "limit": last - first + 1}
    if exists(name) or _IMAGE.search(name):
        is_folder = exists(name) and session.files.resolve(name).is_dir()
        return "ls" if is_folder else "read", {"path": name}
    return None
