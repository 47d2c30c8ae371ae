"""An editor's content blocks as a message."""

import base64
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema

from pegboard import ConfigError, Image, Message


def as_message(blocks: Sequence[Any]) -> Message:
    contents = [_content(block) for block in blocks]
    text = "".join(each for each in contents if isinstance(each, str)).strip()
    images = [each for each in contents if isinstance(each, Image)]
    if not (text or images):
        raise ConfigError("The message is empty.")
    return Message.user(text or "See the image.", *images)


def _content(block: Any) -> str | Image:
    match block:
        case schema.TextContentBlock():
            return block.text
        case schema.ResourceContentBlock():
            link = urlsplit(block.uri)
            # As a mention, a file is attached under the read policy.
            return f' @"{url2pathname(link.path)}" ' if link.scheme == "file" else f" {block.uri} "
        case schema.EmbeddedResourceContentBlock(
            resource=schema.TextResourceContents() as resource
        ):
            return f"\n\n{resource.uri}:\n{resource.text}\n\n"
        case schema.ImageContentBlock():
            try:
                if image := Image.from_bytes(base64.b64decode(block.data)):
                    return image
            except ValueError as error:
                raise ConfigError("An image's data is not base64.") from error
    raise ConfigError("Only text, links, and PNG, JPEG, GIF or WebP images can be sent.")
