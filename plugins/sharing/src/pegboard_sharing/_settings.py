from dataclasses import dataclass, field


@dataclass(frozen=True)
class Host:
    command: list[str] = field(default_factory=lambda: ["ssh", "-T", "{host}"])
    """What runs a program there, with its input and output joined to ours. `sh` is added to it."""
    program: str = "pegboard"
    """Pegboard's name or path there."""


@dataclass(frozen=True)
class Settings:
    hosts: dict[str, Host] = field(default_factory=dict)
    """How `--remote` reaches a host, by its name or a pattern such as `web-*`."""
