from collections.abc import Iterable, Sequence
from typing import Any

from pegboard import Board, Entry, Json


def pegboard_routes(board: Board) -> Iterable[Any]:
    """Return FastAPI routers for `pegboard serve` to add. A failure keeps it from starting."""
    return ()


def pegboard_server_stored(board: Board, session_id: str, entries: Sequence[Entry]) -> Json | None:
    """Tell the web page what your plugin has stored of an idle session, which may not be open.

    The answers are merged. `agent` and `model` name those that it would go on with. `draft` is the
    text of a reply that was cut off. `offer` is something that awaits the user's approval: it has
    a `title`, `markdown`, a button's `label`, and the name of the `command` that this runs.
    """
