"""Ctrl-B, and the jobs in the status line."""

import time

from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings

from pegboard import RemoteSession, ReplPart, Session, ToolError
from pegboard_bash._jobs import Jobs

HINT_AFTER_SECONDS = 2


def part(session: Session) -> ReplPart:
    jobs, keys = session.state(Jobs), KeyBindings()

    # With no command running, the key moves the cursor as usual.
    @keys.add("c-b", filter=Condition(lambda: jobs.foreground is not None))
    def detach(event: object) -> None:
        try:
            jobs.detach()
        except ToolError as error:
            session.warn(str(error))

    def hint() -> str:
        is_slow = (
            jobs.foreground and time.monotonic() - jobs.foreground.started > HINT_AFTER_SECONDS
        )
        return "Ctrl-B backgrounds" if is_slow else ""

    return ReplPart(key_bindings=keys, status=lambda: [jobs.status, hint()])


def remote_part(remote: RemoteSession) -> ReplPart:
    """Ctrl-B where the session runs elsewhere."""
    keys = KeyBindings()

    @keys.add("c-b", filter=Condition(lambda: remote.busy and "background" in remote.commands))
    async def detach(event: object) -> None:
        await remote.commands["background"].invoke("")

    return ReplPart(key_bindings=keys)
