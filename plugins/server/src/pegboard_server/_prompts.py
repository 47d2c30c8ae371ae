"""From a client's parts to a message, and on into a session."""

import asyncio
import base64
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from pegboard import Image, Message
from pegboard_server._bodies import FileInput, Prompt, TextInput
from pegboard_server._errors import Refusal
from pegboard_server._hosted import Hosted


def to_message(parts: Sequence[TextInput | FileInput]) -> Message:
    contents = [_file(part) if part.type == "file" else part.text for part in parts]
    text = "\n\n".join(each for each in contents if isinstance(each, str))
    images = [each for each in contents if isinstance(each, Image)]
    if not (text.strip() or images):
        raise Refusal(400, "The message is empty.")
    return Message.user(text if text.strip() else "See the image.", *images)


async def submit(hosted: Hosted, prompt: Prompt) -> asyncio.Task[Any] | None:
    """The turn that takes the prompt, unless no reply is wanted."""
    message = to_message(prompt.parts)
    # Clients name their agent with each message. That must not undo a change within the turn.
    is_repeated = hosted.in_turn and prompt.agent == hosted.messages.agent
    agent = None if is_repeated else prompt.agent
    await hosted.choose(str(prompt.model) if prompt.model else None, agent)
    await hosted.settle()
    if prompt.noReply and not hosted.busy:
        turn = None
        await hosted.session.add(message)
    elif not (turn := hosted.steer(message)):
        return hosted.start_turn(message)
    await hosted.session.log.wait_until_saved()  # A kill must not lose what the client is told of.
    return turn


def _file(part: FileInput) -> Image | str:
    name = part.filename or "A file"
    try:
        url = urlsplit(part.url[:5000])
        if url.scheme == "file" and '"' not in unquote(url.path):
            return f'@"{unquote(url.path)}"'  # Attached as a mention, so under the read policy.
        if url.scheme != "data":
            raise ValueError("its url must be a data: or file: URL")
        header, _, payload = part.url.partition(",")
        data = unquote_to_bytes(payload)
        data = base64.b64decode(data, validate=True) if header.endswith(";base64") else data
        if image := Image.from_bytes(data):
            return image
        if part.mime.startswith("image/") or b"\0" in data:
            raise ValueError("it is not text, PNG, JPEG, GIF or WebP")
        return f"{name}:\n{data.decode('utf-8-sig')}"
    except ValueError as error:
        raise Refusal(400, f"{name} cannot be attached: {error}.") from error
