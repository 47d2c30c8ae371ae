"""One session, in any of the formats that it can leave in."""

import json
from collections.abc import Mapping, Sequence

from pegboard import Catalog, ConfigError, Entry, SessionInfo, call_blocking, path_to

FORMAT = 1


def export_entries(
    info: SessionInfo,
    entries: Sequence[Entry],
    format: str,
    environ: Mapping[str, str],
    *,
    stored: Sequence[str] | None = None,
) -> str:
    """A session as `jsonl`, `markdown`, `html` or `otel`. `html` leaves out `environ`'s secrets.

    With `stored`, each entry's JSON as it was saved, `jsonl` keeps a later version's fields too.
    """
    from pegboard_store import _pages, _trace

    match format:
        case "jsonl":
            return _jsonl(info, stored or [_as_line(entry) for entry in entries])
        case "markdown":
            return _pages.markdown(info, path_to(entries))
        case "html":
            return _pages.page(info, path_to(entries), environ)
        case "otel":
            return _trace.trace(info, entries)
    raise ConfigError(f"There is no format {format}.")


async def export_from(catalog: Catalog, id: str, format: str, environ: Mapping[str, str]) -> str:
    """The catalog's own export or, if it has none, one made from the entries that it reads."""
    try:
        return await call_blocking(catalog.export_session, id, format)
    except NotImplementedError:
        info = await call_blocking(catalog.describe_session, id)
        return export_entries(info, await call_blocking(catalog.read_session, id), format, environ)


def _jsonl(info: SessionInfo, lines: Sequence[str]) -> str:
    header = {"type": "pegboard.session", "format": FORMAT, "entries": len(lines), **vars(info)}
    return "\n".join([json.dumps(header, default=str), *lines, ""])


def _as_line(entry: Entry) -> str:
    return json.dumps(entry.to_json(), ensure_ascii=False, separators=(",", ":"))
