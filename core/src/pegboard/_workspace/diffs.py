"""Unified diffs of real bytes."""

import io
import re

CONTEXT = 3
# difflib is quadratic at worst, and nobody reads a diff of a longer stretch.
MAX_LINES = 4000
MAX_CHARS = 200_000


def unified_diff(label: str, before: bytes | None, after: bytes | None) -> str:
    """None stands for a file that does not exist."""
    import difflib

    old, new = io.BytesIO(before or b"").readlines(), io.BytesIO(after or b"").readlines()
    header = (
        f"--- {'/dev/null' if before is None else label}\n"
        f"+++ {'/dev/null' if after is None else label}\n"
    )
    skipped = max(_shared(old, new) - CONTEXT, 0)
    old, new = old[skipped:], new[skipped:]
    unchanged_end = max(_shared(old[CONTEXT:][::-1], new[CONTEXT:][::-1]) - CONTEXT, 0)
    old, new = old[: len(old) - unchanged_end], new[: len(new) - unchanged_end]

    if max(len(old), len(new)) > MAX_LINES:
        lines = [f"@@ -1,{len(old)} +1,{len(new)} @@\n".encode()]
        lines += [b"-" + line for line in old] + [b"+" + line for line in new]
    else:
        lines = list(difflib.diff_bytes(difflib.unified_diff, old, new, n=CONTEXT))[2:]
    body = "".join(_shown(line, skipped) for line in lines)
    if len(body) > MAX_CHARS:
        body = f"{body[:MAX_CHARS]}\n\\ {len(body) - MAX_CHARS} more characters are not shown\n"
    return header + body


def _shared(old: list[bytes], new: list[bytes]) -> int:
    differing = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _shown(line: bytes, skipped: int) -> str:
    text = line.decode(errors="replace")
    if text.startswith("@@"):
        return re.sub(r"(?<=[-+])\d+", lambda start: str(int(start[0]) + skipped), text)
    return text if text.endswith("\n") else f"{text}\n\\ No newline at end of file\n"
