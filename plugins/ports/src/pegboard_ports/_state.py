"""What this plugin keeps for one session."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pegboard import RunningSandbox, Session

if TYPE_CHECKING:
    from pegboard_ports._bridge import Bridge

KEPT_COMMANDS = 8


@dataclass
class State:
    bridges: dict[RunningSandbox, Bridge] = field(default_factory=dict)
    all_bridges: list[Bridge] = field(default_factory=list)
    """In the user's own session: those of its sub-agents too."""
    commands: deque[str] = field(default_factory=lambda: deque(maxlen=KEPT_COMMANDS))
    told_user: set[str] = field(default_factory=set)
    """What the user has been told since the last command started."""
    news: list[str] = field(default_factory=list)
    """What the model is told next."""
    lacks_network: bool = False
    """The latest command's sandbox has no network of its own, and may not use the host's."""
    why_closed: str = ""
    """In the user's own session: what came of offering to open the network."""


def root(session: Session) -> Session:
    """The session that the user sees."""
    return root(session.parent) if session.parent else session


def published_ports(session: Session) -> set[int]:
    """The host's ports that lead to servers of this session, its sub-agents or its parents."""
    return {
        port
        for bridge in root(session).state(State).all_bridges
        for port, server in bridge.servers.items()
        if server.forward
    }
