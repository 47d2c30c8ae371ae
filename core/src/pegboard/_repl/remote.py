"""The REPL for a session that runs elsewhere."""

from pegboard._repl.parts import Opening


async def run_remote_repl(opening: Opening) -> int:
    """Run the REPL on a session that is elsewhere, and return the exit status.

    `opening` is given the ways to ask the user and to show an event, and opens a `RemoteSession`.
    """
    from pegboard._repl.repl import run_elsewhere  # Not every run needs the terminal's libraries.

    return await run_elsewhere(opening)
