"""What the two ways of recording, the journal and the comparison, need of the tracker."""

from typing import NamedTuple, Protocol

from pegboard import SandboxPolicy
from pegboard_undo._settings import Settings
from pegboard_undo._store.history import Span, Step
from pegboard_undo._store.store import Store
from pegboard_undo._workspace import Workspace


class Call(NamedTuple):
    """A command, or a call with unknown effects."""

    line: str
    bounds: SandboxPolicy | None
    """What it can write, if a sandbox really holds it to that."""


class Record(Protocol):
    store: Store
    workspace: Workspace
    settings: Settings
    home: str
    is_closing: bool

    @property
    def is_comparing(self) -> bool: ...

    def span_changes(self) -> Span: ...

    def mark(self) -> None: ...

    def keep(self, path: str, optional: bool = False) -> str: ...

    def is_bulky(self, path: str) -> bool: ...

    def add_version(self, step: Step, author: str) -> None: ...

    def is_blind(self, why: str) -> None: ...

    def warn(self, text: str, once: str = "") -> None: ...
