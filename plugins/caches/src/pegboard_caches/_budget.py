"""Keeping all projects' caches within the limit, without holding up a session's start or end."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pegboard import Board, Session, replace_file
from pegboard_caches._project import ProjectCache, empty_trash
from pegboard_caches._settings import Settings

GIB = 1 << 30
WAIT_AT_END_SECONDS = 0.5


@contextmanager
def within_budget(session: Session, cache: ProjectCache) -> Iterator[None]:
    """Use a project's cache. Room is made before and after, by the sizes last measured.

    A large cache takes seconds to measure, so that is done in the background. What a short session
    leaves unfinished, the next one does.
    """
    if session.parent:
        with cache.in_use():
            yield
        return
    _make_room(session, cache)
    with cache.in_use():
        _in_background(session.board, cache)
        yield
        _in_background(session.board, cache).join(WAIT_AT_END_SECONDS)
    if _make_room(session, cache):
        _in_background(session.board, None).join(WAIT_AT_END_SECONDS)


def _in_background(board: Board, cache: ProjectCache | None) -> threading.Thread:
    def tidy() -> None:
        with suppress(OSError):
            if cache:
                size = sum(cache.parts().values())
                if size != _recorded_size(cache) and cache.folder.exists():
                    replace_file(cache.folder / "size", b"%d" % size)
            empty_trash(board)

    thread = threading.Thread(target=tidy, daemon=True)
    thread.start()
    return thread


def _make_room(session: Session, own: ProjectCache) -> bool:
    """Discard the caches that have been unused for longest, and this project's last."""
    max_gib = session.board.settings(Settings).max_gib
    caches = sorted(ProjectCache.all(session.board), key=own.__eq__)
    sizes = {cache: _recorded_size(cache) for cache in caches}
    # A cache that is over the limit by itself goes first, so that others are not dropped for it.
    if sizes.get(own, 0) > max_gib * GIB:
        caches.insert(0, caches.pop())
    total, cleared = sum(sizes.values()), []
    for cache in caches:
        if total > max_gib * GIB and sizes[cache] and cache.discard():
            total -= sizes[cache]
            cleared.append(str(cache.project))
    over = f"What commands have downloaded is over {max_gib:g} GiB (plugins.caches.max_gib)"
    if cleared:
        session.warn(f"{over}, so it was cleared for {', '.join(cleared)}.")
    if total > max_gib * GIB:
        session.warn(f"{over}. It will be cleared once other sessions have stopped using it.")
    return bool(cleared)


def _recorded_size(cache: ProjectCache) -> int:
    with suppress(OSError, ValueError):
        return int((cache.folder / "size").read_bytes())
    return 0
