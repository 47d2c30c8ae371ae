"""The service through which a front end lists agents and chooses one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from pegboard._agent.session import Session


@runtime_checkable
class Agents(Protocol):
    def list_agents(self, session: Session) -> Mapping[str, str]:
        """Each agent's name, with its description."""

    def current_agent(self, session: Session) -> str: ...

    def use_agent(self, session: Session, name: str) -> None:
        """Its limits hold from the next call. Raises `ConfigError` if it is unknown or faulty."""
