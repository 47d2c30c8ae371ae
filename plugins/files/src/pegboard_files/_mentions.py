"""Attaching what a message names: @file, @file:10-40, @folder, @shot.png, @"with spaces"."""

import os
import re

from pegboard import Entry, Json, Message, Note, Session
from pegboard_files._coverage import Coverage

MAX_ATTACHED = 20
MAX_BARE, MAX_BARE_BYTES = 3, 4000

_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]{1,1000})"|(\S{1,1000}))')
_FILE_NAME = re.compile(r"(?<![\w@./-])[\w./-]{1,200}\.\w{1,10}\b")
_LINES = re.compile(r"(.+):(\d{1,9})(?:-(\d{1,9}))?")
_IMAGE = re.compile(r"(?i)\.(png|jpe?g|gif|webp)$")


class Unread:
    """The user's messages that have not been looked through yet."""

    def __init__(self) -> None:
        self.texts: list[str] = []

    def hear(self, event: object) -> None:
        match event:
            case Entry(data=Message(role="user") as message):
                self.texts.append(message.text)


async def attach(session: Session) -> None:
    unread = session.state(Unread).texts
    names = dict.fromkeys(
        quoted or bare for text in unread for quoted, bare in _MENTION.findall(text)
    )
    if session.model.small:  # It would otherwise begin by changing what it has not seen.
        bare = (name for text in unread for name in _FILE_NAME.findall(text))
        names |= dict.fromkeys([name for name in bare if _is_short_file(session, name)][:MAX_BARE])
    unread.clear()
    calls = [call for name in names if (call := _call_for(session, name))]
    if len(calls) > MAX_ATTACHED:
        session.warn(f"Only the first {MAX_ATTACHED} files are attached.")
    for tool, arguments in calls[:MAX_ATTACHED]:
        # Through the tool, so that the same policies decide what may be read.
        result, name = await session.call(tool, arguments), arguments["path"]
        if result.images:
            session.log.append(Message.user(f"{name}:", *result.images))
        elif result.status != "ok" or _IMAGE.search(name):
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
    unread.clear()


def _is_short_file(session: Session, name: str) -> bool:
    path = session.files.resolve(name)
    inside = path.is_relative_to(session.cwd) and session.limits.can_read(path)
    is_text = inside and os.path.isfile(path) and not _IMAGE.search(name)
    return is_text and path.stat().st_size <= MAX_BARE_BYTES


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
