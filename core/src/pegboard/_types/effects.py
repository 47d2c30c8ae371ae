"""What a call would do, and whether it may."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pegboard._types.messages import Call
from pegboard._types.sandbox import SandboxPolicy


@dataclass(frozen=True, kw_only=True)
class Effects:
    """What a tool declares before it runs. `Effects()` is a call that touches nothing."""

    reads: Sequence[Path] = ()
    writes: Sequence[Path] = ()
    command: str | None = None
    """A shell command line, or what a program's arguments would be as one."""
    escalate: bool = False
    """The command asks to run outside the sandbox."""
    reason: str = ""
    """Why it asks to, in the model's words."""
    network: Sequence[str] = ()
    """Hosts that the tool itself contacts."""
    lasting: bool = False
    """It changes what other sessions are told, as a write to a memory does."""
    unknown: bool = False
    typed: str | None = None
    """Text for a program that is already running.

    If that is a shell, `command` is the same text. Otherwise it is the program's command line, with
    the text as its input.
    """

    @property
    def read_only(self) -> bool:
        return not (self.writes or self.lasting or self.unknown) and self.command is None


@dataclass(frozen=True)
class Action:
    """A valid call and its effects, with every path absolute and free of links."""

    call: Call
    effects: Effects
    unconfined: str = ""
    """Why this goes beyond the sandbox, if it does. Such an action is always asked about."""
    preview: str = ""
    """The diff that it would make. Worked out only when the user is to be asked."""


@dataclass(frozen=True)
class Verdict:
    """A denial with `skip_rest` also cancels the later calls of the same step."""

    decision: Literal["allow", "ask", "deny"]
    reason: str = ""
    skip_rest: bool = False
    within: Callable[[], AbstractContextManager[SandboxPolicy]] | None = None
    """From a policy: if the call runs, its commands get these limits, and end when it does."""


@dataclass(frozen=True)
class Policy:
    """`judge` returns None to abstain, and may be async."""

    name: str
    judge: Callable[[Action], Verdict | Awaitable[Verdict | None] | None]
