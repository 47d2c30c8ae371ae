"""Telling what the hooks after a call did to the files that it wrote, as a formatter's do."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pegboard import Change, Notice, Session, ToolError, unified_diff

WORDS_BYTES = 120
"""Kept free for the sentence before each diff, besides its path."""
START_LINES = 20
"""Of a diff that does not fit. More would be wasted, as the file must be read anyway."""


class Rewrites:
    """Made before the hooks run, when the files are still as the call left them."""

    def __init__(self, session: Session, changes: Iterable[Change]) -> None:
        self._session = session
        self._before: dict[Path, bytes] = {}
        self._known: set[Path] = set()
        """Those that the model has seen as they were."""
        for path in dict.fromkeys(Path(change.path) for change in changes):
            with suppress(ToolError, OSError):
                self._before[path] = session.files.read(path)
                session.files.read_to_change(path)
                self._known.add(path)

    async def report(self, event: str, room: int) -> list[str]:
        """A paragraph for each file that now differs, with diffs of up to `room` bytes in all."""
        session, paragraphs = self._session, []
        room -= sum(WORDS_BYTES + len(bytes(path)) for path in self._before)
        for path, before in self._before.items():
            label = session.files.label(path)
            try:
                after = session.files.read(path)
            except (ToolError, OSError) as error:
                paragraphs.append(f"[After the {event} hooks ran: {error}]")
                continue
            if after == before:
                continue
            what = f"A {event} hook then rewrote {label}"
            if not session.interactive:  # The other front ends show the result.
                session.emit(Notice(f"{what}."))
            diff = await asyncio.to_thread(unified_diff, label, before, after)
            text = self._paragraph(what, path, after, diff.split("\n", 2)[2], room)
            paragraphs.append(text)
            room -= len(text.encode(errors="replace"))
        return paragraphs

    def _paragraph(self, what: str, path: Path, after: bytes, hunks: str, room: int) -> str:
        if len(hunks.encode(errors="replace")) > room:
            start = "\n".join(hunks[: max(room, 0) // 4].split("\n")[:START_LINES])
            return f"[{what}, more than fits here. Read it before you change it again.]\n{start}"
        if path in self._known:
            self._session.files.mark_seen(path, after)
        return f"[{what}. This is all that changed:]\n" + hunks.removesuffix("\n")
