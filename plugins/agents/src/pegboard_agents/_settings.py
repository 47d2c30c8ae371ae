"""The `[plugins.agents]` table."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Team:
    members: tuple[str, ...]
    lead: str
    rounds: int = 3

    def __post_init__(self) -> None:
        if not self.members or self.rounds < 1:
            raise ValueError("a team needs at least one member and one round")


@dataclass(frozen=True)
class Settings:
    default: str = "build"
    """The agent of a new session."""
    use: str | None = None
    """What `--agent` sets. It holds for a resumed session too."""
    models: dict[str, str] = field(default_factory=dict)
    """The model for a bare name in an agent's file, as in `opus = "PROVIDER/MODEL"`."""
    max_parallel: int = 4
    max_depth: int = 2
    teams: dict[str, Team] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.max_parallel < 1 or self.max_depth < 0:
            raise ValueError("max_parallel is at least 1, and max_depth at least 0")
