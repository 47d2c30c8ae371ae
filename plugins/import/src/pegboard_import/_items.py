"""What an import finds, and what it would do with each thing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from pegboard import PegboardError

Outcome = Literal["new", "there", "left", "fault"]
"""To be brought; in Pegboard already; left on purpose; left because something is wrong."""


@dataclass(frozen=True)
class Item:
    what: str
    outcome: Outcome
    detail: str = ""
    """What it becomes, or why it is left. It is shown, so it holds no secret."""
    bring: Callable[[], object] | None = None


def left(what: str, why: str) -> Item:
    return Item(what, "left", why)


def guarded(what: str, items: Iterator[Item]) -> Iterator[Item]:
    """A fault costs only the rest of these items, and is named."""
    try:
        yield from items
    except (ValueError, OSError, PegboardError) as error:
        yield Item(what, "fault", reason(error))


def reason(error: Exception) -> str:
    return (getattr(error, "strerror", None) or str(error)).removesuffix(".")
