"""The `[plugins.permissions]` table."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class RuleLists:
    tools: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    execute: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()


@dataclass(frozen=True)
class Settings:
    """`ask`, `deny` and `unwritable_types` add up over the layers. Other arrays replace."""

    allow: RuleLists = field(default_factory=RuleLists)
    ask: RuleLists = field(default_factory=RuleLists)
    deny: RuleLists = field(default_factory=RuleLists)
    unwritable_types: tuple[str, ...] = ()
    calls_per_minute: int = 0
    """0 is no limit."""
    reveal: tuple[str, ...] = ()
    """The same as in `[plugins.protection]`."""
    secret_variables: tuple[str, ...] = ()
    """The same as in `[plugins.protection]`."""
    keep_variables: tuple[str, ...] = ()
    """The same as in `[plugins.protection]`."""
