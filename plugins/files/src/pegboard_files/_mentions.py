"""Attaching the images that a message names, as in @shot.png."""

import re

from pegboard import Message, Session

SUFFIX = r"\.(?:png|jpe?g|gif|webp)"
MENTION = rf'(?i)(?<![^\s(])@(?:"([^"\n]{{1,1000}}{SUFFIX})"|(\S{{1,1000}}{SUFFIX})(?![\w/]))'
MAX_IMAGES = 20


async def attach_images(session: Session, message: Message) -> None:
    names = dict.fromkeys(quoted or bare for quoted, bare in re.findall(MENTION, message.text))
    if len(names) > MAX_IMAGES:
        session.warn(f"Only the first {MAX_IMAGES} images are attached.")
    for name in list(names)[:MAX_IMAGES]:
        # Through the tool, so that the same policies decide what may be read.
        result = await session.call("read", {"path": name})
        if result.images:
            session.inbox.append(Message.user(f"[Attached: {name}]", *result.images))
        else:
            why = "It is not an image." if result.status == "ok" else result.text
            session.warn(f"@{name} is not attached. {why}")
