"""What a plugin supplies to add `pegboard NAME`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from pegboard._plugins.board import Board


@dataclass(frozen=True)
class Subcommand:
    """`run` may be async, and returns the exit status, or None for 0.

    `arguments` adds to its parser. The common options are already in the board's config.
    """

    name: str
    help: str
    run: Callable[[Board, Namespace], int | Awaitable[int | None] | None]
    arguments: Callable[[ArgumentParser], object] | None = None
