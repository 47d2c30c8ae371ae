"""How front ends reach a session that another process has open."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Literal, Protocol, runtime_checkable

from pegboard._types.events import Asker, Listener
from pegboard._types.messages import Message
from pegboard._types.models import Model
from pegboard._types.supplies import Command

if TYPE_CHECKING:
    import pegboard as api


class RemoteSession(Protocol):
    """The little that the REPL needs of a session. One that runs elsewhere can offer it too."""

    model: Model
    inbox: list[Message]

    @property
    def busy(self) -> bool: ...

    @property
    def commands(self) -> Mapping[str, Command]: ...

    async def run(self, message: str, /) -> object: ...

    def cancel(self) -> None: ...

    async def use_model(self, name: str | None = None) -> None: ...


@runtime_checkable
class JoinedSession(RemoteSession, Protocol):
    """A session as seen from another process. While none has it open, it is not `busy`."""

    status: Sequence[str]
    """Items for the status line, such as its modes. Empty while no process has it open."""

    def subscribe(self, listener: Listener) -> object:
        """Call `listener` with the latest entries, and then with every event."""

    async def list_files(self) -> Sequence[str]:
        """As `FileIndex` gives them over there."""

    async def upload(self, data: bytes, suffix: str) -> str:
        """Put a file in the session's temporary folder, and return its path over there."""

    async def send(self, message: Message) -> None:
        """Steer the turn, or start one there. Raises `PegboardError` if nobody accepts it."""


@runtime_checkable
class Sharing(Protocol):
    """The service through which one session has many windows. Only one process has it open."""

    def share(self, session: api.Session) -> AbstractAsyncContextManager[None]:
        """`open_session` enters this for a stored session, and leaves once that is unlocked."""

    def offer(
        self,
        session: api.Session,
        *,
        give_up: Callable[[], bool],
        submit: Callable[[Message], None],
    ) -> None:
        """Let other windows have a session that this front end has opened, or speak in it.

        `give_up` begins to close it and returns True, unless the front end has work to do.
        `submit` starts a turn, or steers the one that is running.
        """

    async def take(self, session_id: str) -> bool:
        """Have the process that has a session open close it. `open_session` tries this itself.

        False if it stays there, as it does while it works or has background jobs: `join` it.
        """

    def join(
        self, session_id: str, *, after: int = 0, ask: Asker | None = None, listener: Listener
    ) -> AbstractAsyncContextManager[JoinedSession]:
        """Follow a session without locking it, whichever process has it open, if any.

        `listener` gets each entry whose `seq` is over `after`, of all branches, and the deltas.
        It has had those that exist by the time that this is entered. `ask` gets each open
        question, and is cancelled if another window answers first.
        """

    async def activity(self) -> Mapping[str, Literal["idle", "working", "waiting"]]:
        """Each session that a process has open, by id. One that is `waiting` has a question."""
