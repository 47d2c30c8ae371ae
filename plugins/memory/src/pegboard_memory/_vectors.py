"""One shelf's vectors, held in memory. Comparing with all of them is fast enough."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pegboard import PegboardError
from pegboard_memory._shelf import Shelf

BLOCK = 8192


def normalised(rows: ArrayLike) -> NDArray[np.float32]:
    matrix = np.asarray(rows, dtype="<f4")
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise PegboardError("The embedding model gave no usable vectors.")
    matrix /= np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-9)
    return matrix


class Vectors:
    def __init__(self, shelf: Shelf, model: str) -> None:
        self._shelf, self._model = shelf, model
        self._chunks: NDArray[np.int64] = np.empty(0, dtype=np.int64)
        self._blocks: list[NDArray[np.float32]] = []

    def similarity(
        self, query: NDArray[np.float32], nearest: int, also: Iterable[int]
    ) -> dict[int, float]:
        """The cosines of the nearest chunks, and of those in `also`."""
        self._catch_up(len(query))
        if not self._blocks:
            return {}
        cosines = np.concatenate([block @ query for block in self._blocks])
        best = np.argpartition(-cosines, min(nearest, len(cosines) - 1))[:nearest]
        others = np.searchsorted(self._chunks, list(also)).clip(max=len(cosines) - 1)
        return {int(self._chunks[at]): float(cosines[at]) for at in (*best, *others)}

    def _catch_up(self, width: int) -> None:
        last = int(self._chunks[-1]) if self._blocks else 0
        while rows := self._shelf.vectors(self._model, last, BLOCK):
            if any(len(vector) != 4 * width for _, vector in rows):
                raise PegboardError(f"{self._model} now gives vectors of another size.")
            data = b"".join(vector for _, vector in rows)
            self._blocks.append(np.frombuffer(data, dtype="<f4").reshape(len(rows), width))
            self._chunks = np.concatenate([self._chunks, [chunk for chunk, _ in rows]])
            last = rows[-1][0]
