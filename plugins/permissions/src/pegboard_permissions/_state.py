"""What this plugin keeps for one session."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pegboard import Board, Session
from pegboard_guards import Protection
from pegboard_permissions._rules import Decision, Kind, Rule, configured
from pegboard_setup import reads_other_agents

ANSWER = "your answer"
"""The source of a rule that the user made by approving something."""


@dataclass
class State:
    board: Board | None = None
    """The one that the rules were read from. A change of agent gives the session another."""
    rules: list[Rule] = field(default_factory=list)
    approved: set[object] = field(default_factory=set)
    """Actions that no rule can describe, which the user has approved for the session."""
    latest_command: Sequence[str] = ()
    has_proxy: bool = False
    """The latest command's sandbox has one."""
    has_connected: bool = False
    """Something has wanted a connection, so there may be questions about hosts."""
    chose_read_only: bool = False
    is_adjusted: bool = False
    """The user has changed a mode or added a folder. Neither is saved with the session."""
    gaps_told: set[str] = field(default_factory=set)
    call_times: deque[float] = field(default_factory=deque)
    news: list[str] = field(default_factory=list)
    """What the model is told with its next result."""
    is_limited: bool = False
    """Some of the news is of a limit, and not only of what the user has allowed."""
    has_late_answer: bool = False
    """Among the news is an answer that the model was told to expect."""

    def take_news(self) -> str:
        text, self.has_late_answer = "\n".join(self.news), False
        self.news.clear()
        self.is_limited = False
        return text


def follow_config(session: Session, *, again: bool = False) -> None:
    """Read the rules: at first, and again whenever the config has changed."""
    state = session.state(State)
    if state.board is session.board and not again:
        return
    earlier = session.parent.state(State) if session.parent and not state.board else state
    answers = [rule for rule in earlier.rules if rule.source == ANSWER]
    state.rules = [*_load_rules(session.board), *answers]
    state.board = session.board


async def refresh_protection(session: Session) -> None:
    if protection := session.board.service(Protection):
        await protection.refresh_limits(session)


def rule_folders(board: Board) -> list[str]:
    """A project's."""
    return [".pegboard/rules/", *([".codex/rules/"] if reads_other_agents(board) else [])]


def _load_rules(board: Board) -> list[Rule]:
    rules = list(configured(board))
    folders = rule_folders(board)
    if any(
        path.exists()
        for path in (board.folders.config / "rules", *map(board.project.joinpath, folders))
    ):
        from pegboard_permissions._rule_files import from_files

        rules += from_files(board, folders)
    return rules


def rules_of(session: Session, decision: Decision, kind: Kind) -> Iterator[Rule]:
    return (r for r in session.state(State).rules if r.decision == decision and r.kind == kind)
