"""The service behind the completion of file names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from pegboard._agent.session import Session


@runtime_checkable
class FileIndex(Protocol):
    async def list_files(self, session: Session) -> Sequence[str]:
        """The working folder's files, less those ignored, by relative path, up to a limit."""
