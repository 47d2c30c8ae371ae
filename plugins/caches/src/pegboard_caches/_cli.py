"""`pegboard caches`."""

import json
import sys

from pegboard import Board, printable
from pegboard_caches._project import ProjectCache, empty_trash
from pegboard_caches._settings import Settings


def show(board: Board, *, as_json: bool) -> int:
    found = [(cache, cache.parts()) for cache in reversed(ProjectCache.all(board))]
    found = [(cache, parts) for cache, parts in found if parts]
    if as_json:
        rows = [
            {"name": str(c.project), "folder": str(c.folder), "bytes": sum(p.values()), "stores": p}
            for c, p in found
        ]
        print(json.dumps(rows, indent=2))
        return 0
    for cache, parts in found:
        stores = ", ".join(f"{name} {_mib(parts[name])}" for name in sorted(parts))
        print(printable(f"{_mib(sum(parts.values())):>12}  {cache.project} ({stores})"))
    total = sum(size for _, parts in found for size in parts.values())
    print(f"{_mib(total):>12}  in all, of at most {board.settings(Settings).max_gib:g} GiB")
    return 0


def clear(board: Board, *, everything: bool) -> int:
    status = 0
    for cache in ProjectCache.all(board) if everything else [ProjectCache.of(board)]:
        if cache.discard():
            print(printable(f"Cleared the caches of {cache.project}."))
        else:
            text = f"The caches of {cache.project} are in use. End its sessions, and try again."
            print(printable(text), file=sys.stderr)
            status = 1
    empty_trash(board)
    return status


def _mib(size: int) -> str:
    return f"{size / (1 << 20):,.1f} MiB"
