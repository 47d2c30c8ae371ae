"""The `[plugins.protection]` table. Each key also works in `[plugins.permissions]`, as released."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pegboard import Board
from pegboard_guards import layer_strings

OLD_TABLE = "permissions"
TABLES = (OLD_TABLE, "protection")
RULE_KINDS = ("deny.read", "deny.write", "unwritable_types")
KEYS = (*RULE_KINDS, "reveal", "secret_variables", "keep_variables")


@dataclass(frozen=True)
class Denials:
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()


@dataclass(frozen=True)
class Settings:
    """`deny` and `unwritable_types` add up over the layers. Other arrays replace."""

    deny: Denials = field(default_factory=Denials)
    unwritable_types: tuple[str, ...] = ()
    reveal: tuple[str, ...] = ()
    """Paths that are hidden by default, and that the agent may read after all."""
    secret_variables: tuple[str, ...] = ()
    """Globs for more variables to keep from commands."""
    keep_variables: tuple[str, ...] = ()
    """Globs for variables that look secret, and that commands get after all."""


def setting(board: Board, key: str) -> Sequence[str]:
    """A list from the strongest layer that sets it, in either table."""
    for layer in reversed(board.layers):
        lists = [layer_strings(layer, "plugins", table, key) for table in TABLES]
        if any(each is not None for each in lists):
            return [text for each in lists for text in each or ()]
    return ()
