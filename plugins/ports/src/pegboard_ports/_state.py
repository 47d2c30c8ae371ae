"""What this plugin keeps for one session."""

from __future__ import annotations

import time
from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from pegboard import Action, RunningSandbox, Session

if TYPE_CHECKING:
    from pegboard_ports._forward import Forward

KEPT_COMMANDS = 8


@dataclass
class Server:
    """A port on which a command listens."""

    port: int
    addresses: tuple[str, ...] = ()
    forward: Forward | None = None
    problem: str = ""
    """Why it is not open on the host."""
    since: float = field(default_factory=time.monotonic)
    user_knows: str | None = None
    """The `problem` as it was when they were told."""
    model_knows: str | None = None


class Bridged(Protocol):
    """What the rest of the plugin needs of a `Bridge`, which itself keeps its place in `State`."""

    servers: dict[int, Server]
    mirrors: dict[int, Forward]
    is_watching: bool
    last_command: float

    async def expect_command(self) -> None: ...

    async def publish(self) -> None: ...


@dataclass
class State:
    bridges: dict[RunningSandbox, Bridged] = field(default_factory=dict)
    all_bridges: list[Bridged] = field(default_factory=list)
    """In the user's own session: those of its sub-agents too."""
    commands: deque[str] = field(default_factory=lambda: deque(maxlen=KEPT_COMMANDS))
    jobs: list[Action] = field(default_factory=list)
    """The calls whose programs run on, and so may start to listen at any moment."""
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
