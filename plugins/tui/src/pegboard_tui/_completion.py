"""Completing @files, fuzzily."""

import asyncio
import heapq
import os
import re
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from pegboard import printable

SHOWN = 30
FRESH_SECONDS = 10

_MENTION = re.compile(r"(?<!\S)@(\S{0,200})\Z")


class Mentions(Completer):
    def __init__(self, list_files: Callable[[], Awaitable[Sequence[str]]]) -> None:
        self._list_files = list_files
        self._names: list[str] = []
        self._listed = -float("inf")

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        return ()  # The prompt uses `get_completions_async`.

    async def get_completions_async(
        self, document: Document, event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        if not (typed := _MENTION.search(document.text_before_cursor[-202:])):
            return
        if time.monotonic() - self._listed > FRESH_SECONDS:
            self._names = _with_folders(await self._list_files())
            self._listed = time.monotonic()
        for name in await asyncio.to_thread(best_matches, typed[1], self._names):
            text = f'@"{name}"' if " " in name else f"@{name}"
            kind = "folder" if name.endswith("/") else "file"
            yield Completion(text, -len(typed[0]), printable(name), kind)


def best_matches(typed: str, names: Iterable[str]) -> list[str]:
    """Names that hold the typed letters in order. Those whose last part has them together lead."""
    typed = typed.lower()
    # Each gap excludes the letter that ends it, so a failing match never backtracks.
    letters = re.compile("".join(f"[^{re.escape(c)}]*+{re.escape(c)}" for c in typed))

    def rank(name: str) -> tuple[bool, bool, bool, int, str]:
        whole = name.lower()
        last = os.path.basename(whole.rstrip("/"))
        return not last.startswith(typed), typed not in last, typed not in whole, len(name), name

    return heapq.nsmallest(SHOWN, (name for name in names if letters.match(name.lower())), rank)


def _with_folders(files: Sequence[str]) -> list[str]:
    parents = {os.path.dirname(name) for name in files}
    folders = {
        parent[: end.start()] + "/"
        for parent in parents
        if parent
        for end in re.finditer("/|$", parent)
    }
    return [*files, *folders]
