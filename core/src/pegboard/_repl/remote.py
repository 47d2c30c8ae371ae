"""The REPL for a session that runs elsewhere."""

from pegboard._plugins.board import Board
from pegboard._repl.parts import Opening


async def run_remote_repl(
    opening: Opening, *, board: Board | None = None, prompt: str | None = None
) -> int:
    """Run the REPL on a session that is elsewhere, and return the exit status.

    `opening` is given the ways to ask the user and to show an event, and opens a `RemoteSession`.
    With a `board`, its plugins furnish the terminal. `prompt` is the first line.
    """
    from pegboard._repl.repl import run_elsewhere  # Not every run needs the terminal's libraries.

    return await run_elsewhere(opening, board, prompt)
