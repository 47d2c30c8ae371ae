"""`pegboard acp`: the Agent Client Protocol on standard input and output, for editors."""

from argparse import Namespace

from pegboard import Board, Subcommand, hookimpl

__all__: list[str] = []


@hookimpl
def pegboard_cli() -> list[Subcommand]:
    return [Subcommand("acp", "serve an editor, by the Agent Client Protocol", _run)]


async def _run(board: Board, arguments: Namespace) -> None:
    from pegboard_acp._agent import serve

    await serve(board)
