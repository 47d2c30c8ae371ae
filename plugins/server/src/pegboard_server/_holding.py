"""Acting in a session, whether this server can open it or another window keeps it."""

from collections.abc import Mapping

import pegboard as core
from pegboard_server._errors import HeldElsewhere
from pegboard_server._host import Host
from pegboard_server._hosted import Hosted
from pegboard_server._view import View

Holder = Hosted | core.JoinedSession


async def holder_of(host: Host, view: View) -> Holder:
    """The session, opened here or, if it stays in another window, joined there."""
    try:
        return await host.hosted(view.id)
    except HeldElsewhere:
        if not view.joined:
            raise
        return view.joined


def commands_of(holder: Holder) -> Mapping[str, core.Command]:
    return holder.session.commands if isinstance(holder, Hosted) else holder.commands


def find_command(holder: Holder, name: str) -> core.Command:
    commands = commands_of(holder)
    if not (commands or isinstance(holder, Hosted)):  # It has not listed them yet.
        raise HeldElsewhere
    return core.Command.find(commands, name)


async def send(holder: Holder, message: core.Message) -> None:
    """Start a turn with a message, or steer the one that is running."""
    if not isinstance(holder, Hosted):
        await holder.send(message)
        return
    await holder.settle()
    holder.accept(message)
    await holder.session.log.wait_until_saved()


async def stop(view: View) -> None:
    if view.hosted:
        await view.hosted.abort()
    elif view.joined:
        view.joined.cancel()
