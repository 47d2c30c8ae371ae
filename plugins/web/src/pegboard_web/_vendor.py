"""Searching through the model's vendor.

It is a request of its own, made by our `web_search`. Offered in the conversation, the vendor's
tool would run on its server, where no policy could judge a call.
"""

import asyncio
from pathlib import Path

from pegboard import Message, ProviderError, Session
from pegboard_web._settings import Settings


class _Refused:
    """The models whose server will not search, as when an organisation has turned that off."""

    def __init__(self) -> None:
        self.models: set[str] = set()


async def search_through_vendor(query: str, session: Session) -> str | None:
    """None if the usual engine should do it."""
    settings, model = session.board.settings(Settings), session.model
    refused = session.state(_Refused).models
    if settings.search != "auto" or not model.web_search or model.name in refused:
        return None
    system = Path(__file__).with_name("search.md").read_text(encoding="utf-8")
    try:
        async with asyncio.timeout(settings.timeout):
            reply = await session.complete(
                [Message.user(query)], purpose="search", system=system, web_search=True
            )
    except TimeoutError:
        problem = f"It took over {settings.timeout:g} s."
    except ProviderError as error:
        problem = str(error)
        if error.kind != "transient":
            refused.add(model.name)
    else:
        text = Message("assistant", reply.blocks).text.strip()
        if reply.usage.searches and text:
            return text
        problem = "No search was run."  # So the answer is only what the model remembers.
    session.warn(f"{model.name} could not search the web, so DuckDuckGo is used. {problem}")
    return None
