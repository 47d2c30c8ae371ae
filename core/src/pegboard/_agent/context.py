"""What a running tool works with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pegboard._types.effects import Action
from pegboard._types.events import CallOutput
from pegboard._types.messages import Change, Result
from pegboard._types.sandbox import SandboxPolicy
from pegboard._workspace.capture import Capture
from pegboard._workspace.files import for_call
from pegboard._workspace.launch import Streams
from pegboard._workspace.process import Process
from pegboard._workspace.processes import start_for_call

if TYPE_CHECKING:
    import pegboard as api

LIVE_OUTPUT_BYTES = 4096


class CallContext:
    """What a running call works with. Its files and commands may go as far as was approved."""

    def __init__(
        self, session: api.Session, action: Action, output: Capture, changes: list[Change]
    ) -> None:
        self.session = session
        self.action = action
        self.files = for_call(session.files, action.effects.writes, changes)
        """Like `session.files`, but it may write what was approved, and reports each change."""
        self.own_limits: SandboxPolicy | None = None
        """Limits granted to this call alone. What it starts under them ends when it does."""
        self._output = output

    async def start(
        self,
        argv: Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        pipes: bool = False,
        terminal: bool = False,
    ) -> Process:
        """Like `session.processes.start`, but with the limits that were approved for this call.

        With `terminal` it gets one of its own: `stdin` types on it, and `stdout` is what it shows.
        """
        processes, limits = self.session.processes, self.own_limits
        streams: Streams = "terminal" if terminal else "pipes" if pipes else "merged"
        return await start_for_call(processes, self.action, limits, argv, cwd, env, streams)

    async def run(
        self, argv: Sequence[str], seconds: float, *, env: Mapping[str, str] | None = None
    ) -> Result:
        """Run a program to its end, or for `seconds`. Its output is shown, and leads the result."""
        status = await (await self.start(argv, env=env)).communicate(self.write, seconds)
        ending = f"Stopped after {seconds:g} s" if status is None else Process.describe(status)
        details = {"exit_code": status}
        if status == 0:
            return Result("", details=details)
        return Result(f"[{ending}]", "error", details=details)

    def write(self, output: bytes) -> None:
        """Show output as it comes. It leads the result, even if the call fails or is cancelled."""
        self._output.write(output)
        latest = output[-LIVE_OUTPUT_BYTES:].decode(errors="replace")
        self.session.emit(CallOutput(self.action.call.id, latest))
