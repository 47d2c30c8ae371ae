"""What this plugin keeps for one session."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pegboard import Board, Notice, Session
from pegboard_permissions._rules import Decision, Kind, Rule, configured

ANSWER = "your answer"
"""The source of a rule that the user made by approving something."""


@dataclass
class State:
    board: Board | None = None
    """The one that the rules were read from. A session gets another with another agent."""
    rules: list[Rule] = field(default_factory=list)
    approved: set[object] = field(default_factory=set)
    """Actions that no rule can describe, which the user has approved for the session."""
    latest_command: Sequence[str] = ()
    has_proxy: bool = False
    """The latest command's sandbox has one."""
    has_connected: bool = False
    """Something has wanted a connection, so there may be questions about hosts."""
    revealed: list[Path] = field(default_factory=list)
    """The .env files that the user has revealed for the session."""
    fixtures: list[Path] = field(default_factory=list)
    """The .env files that need no hiding, when they were last looked at."""
    added: dict[str, set[Any]] = field(default_factory=dict)
    """What the rules have put in each field of the sandbox's policy."""
    chose_read_only: bool = False
    gaps_told: set[Notice] = field(default_factory=set)
    call_times: deque[float] = field(default_factory=deque)
    news: list[str] = field(default_factory=list)
    """What the model is told with its next result."""

    def take_news(self) -> str:
        text = "\n".join(self.news)
        self.news.clear()
        return text


def load_rules(board: Board) -> list[Rule]:
    rules = list(configured(board))
    if any(
        (each / "rules").exists() for each in (board.folders.config, board.project / ".pegboard")
    ):
        from pegboard_permissions._rule_files import from_files

        rules += from_files(board)
    return rules


def rules_of(session: Session, decision: Decision, kind: Kind) -> Iterator[Rule]:
    return (r for r in session.state(State).rules if r.decision == decision and r.kind == kind)


def can_ask(session: Session) -> bool:
    return session.interactive and session.approval != "never"
