"""Going back to an earlier message, as a front end asks for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from pegboard._types.messages import Change

if TYPE_CHECKING:
    from pegboard._agent.session import Session


@dataclass(frozen=True)
class Restoration:
    """What was, or would be, done to files. `left` has a line for each thing that was not."""

    changes: tuple[Change, ...] = ()
    left: tuple[str, ...] = ()


@runtime_checkable
class Checkpoints(Protocol):
    """The service that takes changes back. It asks nothing; with `preview` it changes nothing."""

    async def revert(
        self,
        session: Session,
        entry_id: str,
        *,
        files: bool = True,
        conversation: bool = True,
        preview: bool = False,
    ) -> Restoration:
        """Return to just before one of the user's messages in `session.log.path()`."""

    async def unrevert(self, session: Session, *, preview: bool = False) -> Restoration:
        """Take back the last `revert`."""

    async def session_changes(self, session: Session) -> Sequence[Change]:
        """What the session has changed in files, less what was taken back."""
