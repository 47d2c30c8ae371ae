"""The `lsp` tool. A place is a line and a name on it, as models cannot count columns."""

import asyncio
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pegboard import CallContext, Effects, Json, Session, ToolError, tool
from pegboard_lsp._documents import path_of, stamp_of, text_of
from pegboard_lsp._news import listing
from pegboard_lsp._pool import pool_of
from pegboard_lsp._server import Server

SECONDS = 60
MAX_RESULTS = 100

Query = Literal["diagnostics", "definition", "references", "hover", "symbols"]


@tool(effects=lambda path, **_: Effects(reads=[path]))
async def lsp(
    context: CallContext,
    action: Query,
    path: Path,
    symbol: Annotated[str | None, "a name in the file; for symbols, one to find anywhere"] = None,
    line: int | None = None,
) -> str:
    """Ask the language server about a file, or a symbol on a line of it."""
    session, pool = context.session, pool_of(context.session)
    stamp = stamp_of(path)
    if (text := text_of(session, path)) is None:
        context.files.read(path)  # fails, and says why
        raise ToolError(f"{context.files.label(path)} is too large for a language server.")
    if (server := pool.server_for(session, path)) is None:
        raise ToolError("No language server works for this file. The user can see why with /lsp.")
    asked: Json = {"textDocument": {"uri": path.as_uri()}}
    if action not in ("diagnostics", "symbols"):
        asked["position"] = _position(text, symbol, line)
    try:
        async with asyncio.timeout(SECONDS), server.lock:
            await server.ready()
            if action == "diagnostics" and server.pushes:
                server.close(path)  # Its imports may have changed, and only this forces a push.
            await server.sync({path: text})
            server.saved({path: stamp})
            return await _answer(session, server, action, path, asked, symbol)
    except (TimeoutError, ToolError) as error:
        why = str(error) or f"no answer in {SECONDS} s"
        raise ToolError(f"{server.name}: {why}. The answer is unknown.") from error


async def _answer(
    session: Session, server: Server, action: Query, path: Path, asked: Json, symbol: str | None
) -> str:
    if action == "diagnostics":
        return listing(session, [(path, e) for e in await server.errors(path)]) or "No errors."
    if action == "hover":
        answer = await server.request("textDocument/hover", asked)
        return _prose((answer or {}).get("contents", "")) or "Nothing was found."
    if action != "symbols":
        more = {"context": {"includeDeclaration": True}} if action == "references" else {}
        found = await server.request(f"textDocument/{action}", asked | more) or []
        places = found if isinstance(found, list) else [found]
    elif symbol:
        found = await server.request("workspace/symbol", {"query": symbol}) or []
        places = [each["location"] for each in found]
    else:
        found = await server.request("textDocument/documentSymbol", asked) or []
        return "\n".join(_outline(found, 0)) or "Nothing was found."
    lines = list(_places(session, places[:MAX_RESULTS]))
    if len(places) > MAX_RESULTS:
        lines.append(f"[and {len(places) - MAX_RESULTS} more]")
    return "\n".join(lines) or "Nothing was found."


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text)


def _position(text: str, symbol: str | None, line: int | None) -> Json:
    if not symbol:
        raise ToolError("This action needs symbol, a name in the file, and best its line too.")
    name = re.compile(rf"(?<!\w){re.escape(symbol)}(?!\w)")
    for number, content in enumerate(_lines(text), 1):
        if line in (None, number) and (found := name.search(content)):
            before = content[: found.start() + symbol.rfind(".") + 1]
            # The protocol counts UTF-16 code units.
            return {"line": number - 1, "character": len(before.encode("utf-16-le")) // 2}
    raise ToolError(f"{symbol} is not {'in the file' if line is None else f'on line {line}'}.")


def _places(session: Session, places: list[Json]) -> Iterator[str]:
    sources: dict[Path, list[str]] = {}
    for place in places:
        path = path_of(place.get("targetUri") or place["uri"])
        line = (place.get("targetSelectionRange") or place["range"])["start"]["line"]
        if path not in sources:
            sources[path] = _lines(text_of(session, path) or "")
        code = "".join(sources[path][line : line + 1]).strip()[:200]
        yield f"{session.files.label(path)}:{line + 1}: {code}"


def _outline(symbols: list[Json], depth: int) -> Iterator[str]:
    def line(symbol: Json) -> int:
        span = symbol.get("selectionRange") or symbol["location"]["range"]
        return int(span["start"]["line"]) + 1

    for symbol in sorted(symbols, key=line):
        yield f"{line(symbol)}\t{'  ' * depth}{symbol['name']}"
        if depth < 2:
            yield from _outline(symbol.get("children") or [], depth + 1)


def _prose(contents: Any) -> str:
    if isinstance(contents, list):
        return "\n".join(map(_prose, contents))
    return str(contents["value"] if isinstance(contents, dict) else contents).strip()
