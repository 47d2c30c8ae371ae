"""What a permission plugin may ask of the plugin that hides and protects files."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Protocol, TypeAlias, runtime_checkable

from pegboard import SandboxPolicy, Session

Grant: TypeAlias = tuple[str, Callable[[], None]]
"""Something that the user has allowed, in words, and the function that takes it back."""


@runtime_checkable
class Protection(Protocol):
    """The service of a plugin that hides secrets, and has the sandbox enforce `path_denials`."""

    async def refresh_limits(self, session: Session) -> None:
        """Bring `session.limits` up to date, as after a change of mode or an added folder."""

    def protection_grants(self, session: Session) -> Iterable[Grant]:
        """What the user has exempted from protection for this session."""

    def unlock_git(
        self, session: Session, *, switches_and_stages: bool = True
    ) -> Callable[[], AbstractContextManager[SandboxPolicy]] | None:
        """A `Verdict.within` under which one command can write `.git`. None if none is locked.

        Beside a hidden folder, a line that changes branches and then stages would record that
        folder as deleted, so it is refused unless `switches_and_stages` rules that out.
        """
