"""What a plugin supplies to add `pegboard NAME`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from pegboard._plugins.board import Board


@dataclass(frozen=True)
class Subcommand:
    """`run` may be async, and returns the exit status, or None for 0.

    `arguments` adds to its parser. The common options are already in the board's config.
    A name such as `plugins add` adds a verb to `pegboard plugins`.
    """

    name: str
    help: str
    run: Callable[[Board, Namespace], int | Awaitable[int | None] | None]
    arguments: Callable[[ArgumentParser], object] | None = None
    rewrite: Callable[[Board, Sequence[str]], Sequence[str]] | None = None
    """Translates the whole command line before it is read, to accept another program's."""
