"""Search by words and by meaning, joined into one ranking."""

from __future__ import annotations

import asyncio
import heapq
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pegboard import PegboardError, Progress, Session, call_blocking
from pegboard_memory._embedders import Embedder, find_embedder, offer_download
from pegboard_memory._memory import memory_of, root_of
from pegboard_memory._shelf import Item, Shelf

if TYPE_CHECKING:
    from pegboard_memory._vectors import Vectors

CANDIDATES = 50
MAX_QUERY = 2000
MAX_WORDS = 24
BATCH = 64
BATCHES_IN_A_SEARCH = 4
WORDS_WEIGHT = 0.3
"""What holding every word of the query adds to a cosine."""
_COMMON = """a about all an and any are as at be by can could did do does for from had has have how
i if in is it its me my no not of on or our s should so t that the their them then there these they
this to us was we were what when where which who why will with would you your"""
COMMON = frozenset(_COMMON.split())


@dataclass(frozen=True)
class Hit:
    item: Item
    similarity: float
    coverage: float


class Index:
    def __init__(self) -> None:
        self.caveat = ""
        """Why the last search was not all that it could be."""
        self._embedder: Embedder | None = None
        self._lacking = ""
        self._vectors: dict[Shelf, Vectors] = {}
        self._lock = asyncio.Lock()

    def look_again(self) -> None:
        self._lacking = ""

    async def offer_model(self, session: Session) -> None:
        """Only for a search that was asked for: in recall, the question would be in the way."""
        try:
            if not self._embedder and await offer_download(session):
                self.look_again()
        except PegboardError as error:
            session.warn(str(error))

    async def search(self, session: Session, query: str, limit: int) -> list[Hit]:
        """The best chunk of each of the best memories."""
        memory = memory_of(session)
        shelves = [shelf for shelf in memory.shelves.values() if shelf.last_chunk]
        query = memory.redact(query[: 2 * MAX_QUERY])[:MAX_QUERY]
        if not (shelves and query.strip()):
            return []
        words = _words(query)
        shares = {shelf: shelf.coverage(words) for shelf in shelves}
        worded = {s: heapq.nlargest(CANDIDATES, by, by.__getitem__) for s, by in shares.items()}
        try:
            cosines = await self._similarity(session, query, worded)
        except PegboardError as error:
            cosines = {shelf: {} for shelf in shelves}
            self.caveat = f"Memory is searched by words only. {error}"
        hits = [
            Hit(item, cosines[shelf].get(chunk, 0), shares[shelf].get(chunk, 0))
            for shelf in shelves
            for chunk in {*worded[shelf], *cosines[shelf]}
            if (item := shelf.excerpt(chunk))
        ]
        hits.sort(key=lambda hit: (hit.similarity + WORDS_WEIGHT * hit.coverage, hit.item.time))
        best: dict[str, Hit] = {}
        for hit in reversed(hits):
            best.setdefault(hit.item.id, hit)
        return list(best.values())[:limit]

    async def update(self, session: Session, batches: float = float("inf")) -> Embedder:
        """Embed the chunks that this model has not seen: after a change of model, all of them."""
        async with self._lock:
            embedder = await self._find(session)
            from pegboard_memory._vectors import normalised

            self.caveat = ""
            for shelf in memory_of(session).shelves.values():
                while rows := shelf.unindexed(embedder.name, BATCH):
                    if (batches := batches - 1) < 0:
                        self.caveat = "Some memory is not indexed yet. Run: pegboard memory index"
                        break
                    made = normalised(await embedder.embed([text for _, text in rows]))
                    pairs = [(row[0], v.tobytes()) for row, v in zip(rows, made, strict=True)]
                    await call_blocking(shelf.add_vectors, embedder.name, pairs)
                    if batches == float("inf"):
                        session.emit(Progress("Indexing", rows[-1][0], shelf.last_chunk))
            return embedder

    async def _find(self, session: Session) -> Embedder:
        if self._lacking:
            raise PegboardError(self._lacking)
        try:
            self._embedder = self._embedder or await find_embedder(root_of(session))
        except PegboardError as error:
            self._lacking = str(error)
            raise
        return self._embedder

    async def _similarity(
        self, session: Session, query: str, worded: dict[Shelf, list[int]]
    ) -> dict[Shelf, dict[int, float]]:
        embedder = await self.update(session, BATCHES_IN_A_SEARCH)
        from pegboard_memory._vectors import Vectors, normalised

        vector = normalised(await embedder.embed([query]))[0]
        cosines = {}
        for shelf, chunks in worded.items():
            vectors = self._vectors.setdefault(shelf, Vectors(shelf, embedder.name))
            cosines[shelf] = vectors.similarity(vector, CANDIDATES, chunks)
            if not all(map(shelf.excerpt, cosines[shelf])):  # Forgotten ones crowd others out.
                vectors = self._vectors[shelf] = Vectors(shelf, embedder.name)
                cosines[shelf] = vectors.similarity(vector, CANDIDATES, chunks)
        return cosines


def index_of(session: Session) -> Index:
    return root_of(session).state(Index)


def _words(query: str) -> list[str]:
    words = dict.fromkeys(re.findall(r"[^\W_]+", query.lower()))
    return [word for word in words if word not in COMMON][:MAX_WORDS]
