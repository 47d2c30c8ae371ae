"""The `lsp` tool. A place is a line and a name on it, as models cannot count columns."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pegboard import Call, CallContext, Effects, Json, Result, Session, Tool, ToolError, View, tool
from pegboard_lsp._documents import path_of, stamp_of, text_of
from pegboard_lsp._mentions import has_word, holding
from pegboard_lsp._news import listing
from pegboard_lsp._pool import pool_of
from pegboard_lsp._server import MAX_OPEN, Server
from pegboard_lsp._symbols import last_name, lines_of, occurrences, the_symbol

if TYPE_CHECKING:
    from pegboard_lsp._rename import Rename

SECONDS = 60
MAX_RESULTS = 100
NEEDS = {
    "definition": "definitionProvider",
    "references": "referencesProvider",
    "hover": "hoverProvider",
    "symbols": "documentSymbolProvider",
}

Query = Literal["diagnostics", "definition", "references", "hover", "symbols", "rename"]


class _Judged:
    """The rename whose effects were declared last. A call that writes runs before the next."""

    rename: "Rename"


def lsp_for(session: Session) -> Tool:
    return replace(lsp, effects=partial(_effects, session))


def _effects(
    session: Session, action: Query, path: Path, **others: Any
) -> Effects | Awaitable[Effects]:
    return _rename_effects(session, path, **others) if action == "rename" else Effects(reads=[path])


async def _rename_effects(
    session: Session, path: Path, symbol: str | None, line: int | None, new_name: str | None
) -> Effects:
    """Only the server knows which files a rename changes, so it is asked before the policies."""
    from pegboard_lsp._rename import edits_for, planned

    if not new_name or re.search(r"[\s.]", new_name):
        raise ToolError("rename needs new_name: one name, without spaces or dots.")
    text = _source(session, path)
    places, old = occurrences(path, text, symbol, line), last_name(symbol)
    async with _server(session, path, "renameProvider", "Nothing was changed") as server:
        server.disk_in_doubt = True
        await server.sync({path: text})
        holders = await _open_holders(session, server, old, path)
        place = places[0] if line else await the_symbol(server, places, old)
        edits = await edits_for(session, server, place, old, new_name, holders)
        rename = planned(session, edits, old)
    after = rename.after
    rename.leftovers = [each for each in holders if each not in after or has_word(after[each], old)]
    session.state(_Judged).rename = rename
    return Effects(reads=[path, *after], writes=list(after))


def _preview(context: CallContext, action: Query, **_: object) -> str:
    after = context.session.state(_Judged).rename.after if action == "rename" else {}
    return "".join(context.files.diff(path, data) for path, data in after.items())


def _title(call: Call) -> str:
    """As in `lsp rename area to size in shapes.py:3`."""
    given = {key: str(value) for key, value in call.arguments.items() if value is not None}
    what = " to ".join(filter(None, [given.get("symbol"), given.get("new_name")]))
    where = ":".join(filter(None, [given.get("path"), given.get("line")]))
    subject = " in ".join(filter(None, [what, where]))
    return " ".join(filter(None, [call.name, given.get("action"), subject]))


def _show(call: Call, result: Result) -> View | None:
    is_news = call.arguments.get("action") in ("rename", "diagnostics")
    return None if is_news else View(minor=True)


@tool(preview=_preview, title=_title, show=_show)
async def lsp(
    context: CallContext,
    action: Query,
    path: Path,
    symbol: Annotated[str | None, "a name in the file; for symbols, one to find anywhere"] = None,
    line: int | None = None,
    new_name: Annotated[str | None, "for rename, in all files"] = None,
) -> str:
    """Ask the language server about a file, or a symbol on a line of it."""
    session = context.session
    if action == "rename":
        rename = session.state(_Judged).rename
        await context.files.apply(rename.after, based_on=rename.before)
        return rename.report(session, last_name(symbol), new_name or "")
    stamp, text = stamp_of(path), _source(session, path)
    asked: Json = {"textDocument": {"uri": path.as_uri()}}
    if action not in ("diagnostics", "symbols"):
        asked = occurrences(path, text, symbol, line)[0].asked
    needed = "workspaceSymbolProvider" if action == "symbols" and symbol else NEEDS.get(action)
    async with _server(session, path, needed, "The answer is unknown") as server:
        if action == "diagnostics" and server.pushes:
            server.close(path)  # Its imports may have changed, and only this forces a push.
        await server.sync({path: text})
        server.saved({path: stamp})
        if action == "references":
            await _open_holders(session, server, last_name(symbol), path)
        return await _answer(session, server, action, path, asked, symbol)


async def _open_holders(session: Session, server: Server, name: str, path: Path) -> list[Path]:
    """The files that have the name. A server may know only those that are open."""
    holders = await asyncio.to_thread(holding, name, server.sources)
    holders = list(filter(session.limits.can_read, holders))
    await server.sync({each: text_of(session, each) for each in [*holders[:MAX_OPEN], path]})
    return holders


def _source(session: Session, path: Path) -> str:
    if (text := text_of(session, path)) is None:
        session.files.read(path)  # fails, and says why
        raise ToolError(f"{session.files.label(path)} is too large for a language server.")
    return text


@asynccontextmanager
async def _server(
    session: Session, path: Path, capability: str | None, otherwise: str
) -> AsyncIterator[Server]:
    """The file's server, ready and for the caller alone. A failure ends with `otherwise`."""
    if (server := pool_of(session).server_for(session, path)) is None:
        raise ToolError("No language server works for this file. The user can see why with /lsp.")
    try:
        async with asyncio.timeout(SECONDS), server.lock:
            await server.ready()
            if capability and not server.offers(capability):
                server.life.cancel()  # The next call then finds a better one, once it is installed.
                install = pool_of(session).languages(session)[server.kind].install
                raise ToolError(f"it cannot do this. Use grep, or get a server that can: {install}")
            yield server
    except (TimeoutError, ToolError) as error:
        why = str(error).removesuffix(".") or f"no answer in {SECONDS} s"
        raise ToolError(f"{server.name}: {why}. {otherwise}.") from error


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
    lines = list(dict.fromkeys(_places(session, places[:MAX_RESULTS])))  # A line may have several.
    if len(places) > MAX_RESULTS:
        lines.append(f"[and {len(places) - MAX_RESULTS} more]")
    return "\n".join(lines) or "Nothing was found."


def _places(session: Session, places: list[Json]) -> Iterator[str]:
    sources: dict[Path, list[str]] = {}
    for place in places:
        path = path_of(place.get("targetUri") or place["uri"])
        line = (place.get("targetSelectionRange") or place["range"])["start"]["line"]
        if path not in sources:
            sources[path] = lines_of(text_of(session, path) or "")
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
