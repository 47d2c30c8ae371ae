"""Unified diffs of real bytes."""

import io
from collections.abc import Iterator

CONTEXT = 3
MAX_CHARS = 200_000


def unified_diff(label: str, before: bytes | None, after: bytes | None) -> str:
    """None stands for a file that does not exist."""
    header = (
        f"--- {'/dev/null' if before is None else label}\n"
        f"+++ {'/dev/null' if after is None else label}\n"
    )
    old, new = io.BytesIO(before or b"").readlines(), io.BytesIO(after or b"").readlines()
    body = "".join(_hunks(old, new))
    if len(body) > MAX_CHARS:
        body = f"{body[:MAX_CHARS]}\n\\ {len(body) - MAX_CHARS} more characters are not shown\n"
    return header + body


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[str]:
    from pegboard._workspace.matching import LineMatcher

    for hunk in LineMatcher(old, new).get_grouped_opcodes(CONTEXT):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        yield f"@@ -{_span(old_start, old_end)} +{_span(new_start, new_end)} @@\n"
        for kind, i, i_end, j, j_end in hunk:
            if kind == "equal":
                yield from _marked(" ", old[i:i_end])
            else:
                yield from _marked("-", old[i:i_end])
                yield from _marked("+", new[j:j_end])


def _span(start: int, end: int) -> str:
    return f"{end}" if end - start == 1 else f"{min(start + 1, end)},{end - start}"


def _marked(mark: str, lines: list[bytes]) -> Iterator[str]:
    for line in lines:
        ending = "" if line.endswith(b"\n") else "\n\\ No newline at end of file\n"
        yield f"{mark}{line.decode(errors='replace')}{ending}"
