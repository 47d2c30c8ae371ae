"""The search engines. Each gives a title, an address and an excerpt for every hit."""

import asyncio
import html
import json
import re
from collections.abc import Mapping
from typing import Any

from pegboard import Board, ToolError
from pegboard_http import http_client
from pegboard_web._addresses import host_of
from pegboard_web._fetch import HEADERS, explained, read_body
from pegboard_web._settings import Settings

RESULTS = 8
MAX_EXCERPT = 400

Hit = tuple[str, str, str]


async def search(query: str, board: Board) -> str:
    settings = board.settings(Settings)
    async with explained(host := host_of(settings.engine_url), settings.timeout):
        try:
            hits = await _hits(query, settings, board.environ)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ToolError(f"{host} did not answer as {settings.engine} does.") from error
    shown = (
        "\n".join(" ".join(part.split())[:MAX_EXCERPT] for part in hit) for hit in hits[:RESULTS]
    )
    return "\n\n".join(shown) or "Nothing was found."


async def _hits(query: str, settings: Settings, environ: Mapping[str, str]) -> list[Hit]:
    if settings.search == "searxng":
        return await _searxng(query, settings.engine_url, environ)
    if settings.search == "brave":
        return await _brave(query, settings.engine_url, environ)
    return await asyncio.to_thread(_duckduckgo, query, settings.timeout)


def _duckduckgo(query: str, seconds: float) -> list[Hit]:
    from ddgs import DDGS
    from ddgs.engines import ENGINES
    from ddgs.exceptions import DDGSException

    # Without it the library would turn to other engines, which the user has not approved.
    if "duckduckgo" not in ENGINES["text"]:
        raise ToolError("This version of ddgs cannot search DuckDuckGo. Upgrade it.")
    try:
        found = DDGS(timeout=int(seconds) + 1).text(query, backend="duckduckgo")
    except DDGSException as error:
        raise ToolError(f"DuckDuckGo gave nothing, and may be limiting us: {error}") from error
    return [(each["title"], each["href"], each["body"]) for each in found]


async def _searxng(query: str, url: str, environ: Mapping[str, str]) -> list[Hit]:
    url = f"{url.removesuffix('/search')}/search"
    answer = await _ask(url, {"q": query, "format": "json"}, {}, environ)
    return [(e["title"], e["url"], e.get("content") or "") for e in answer["results"]]


async def _brave(query: str, url: str, environ: Mapping[str, str]) -> list[Hit]:
    key = environ.get("BRAVE_API_KEY", "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        raise ToolError("The user has yet to put a key in BRAVE_API_KEY.")
    headers = {"X-Subscription-Token": key}
    answer = await _ask(f"{url}/res/v1/web/search", {"q": query}, headers, environ)
    found = (answer.get("web") or {}).get("results", [])
    return [(_plain(e["title"]), e["url"], _plain(e.get("description") or "")) for e in found]


def _plain(excerpt: str) -> str:
    return html.unescape(re.sub("</?strong>", "", excerpt))


async def _ask(
    url: str, query: dict[str, str], headers: dict[str, str], environ: Mapping[str, str]
) -> Any:
    """The user chose this address, so it may be a private one."""
    headers = {**HEADERS, "Accept": "application/json", **headers}
    async with (
        http_client(url, environ, timeout=None) as client,
        client.stream("GET", url, params=query, headers=headers) as response,
    ):
        return json.loads(await read_body(response))
