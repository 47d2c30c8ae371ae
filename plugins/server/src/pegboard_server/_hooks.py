from collections.abc import Iterable
from typing import Any

from pegboard import Board


def pegboard_routes(board: Board) -> Iterable[Any]:
    """Return FastAPI routers for `pegboard serve` to add. A failure keeps it from starting."""
    return ()
