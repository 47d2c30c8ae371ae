"""One session, in any of the formats that it can leave in."""

from collections.abc import Mapping, Sequence

from pegboard import ConfigError, Entry, SessionInfo, path_to
from pegboard_sessions import _jsonl, _pages, _trace


def export(
    info: SessionInfo,
    stored: Sequence[tuple[Entry | None, bytes]],
    format: str,
    environ: Mapping[str, str],
) -> str:
    entries = [entry for entry, _ in stored if entry]
    match format:
        case "jsonl":
            return _jsonl.dump(info, [body for entry, body in stored if entry])
        case "markdown":
            return _pages.markdown(info, path_to(entries))
        case "html":
            return _pages.page(info, path_to(entries), environ)
        case "otel":
            return _trace.trace(info, entries)
    raise ConfigError(f"There is no format {format}.")
