"""Telling the user and the model what became of a port."""

import re
import textwrap
import time
from collections.abc import Iterable, Iterator

from pegboard import Notice, Session
from pegboard_ports._state import Server, State, published_ports, root

FIRST_EPHEMERAL_PORT = 32768
LASTING_SECONDS = 2
BRIEF_SECONDS = 0.02
"""No server is up so soon after its command, and a look costs as much as 2% of a shell step."""
MAX_LINES = 8
IN_USE = re.compile(r".*(?:\bin use\b|EADDRINUSE).*")


def report(session: Session, problem: str) -> None:
    """Tell both, unless they have heard it during this command."""
    if _tell_user(session, Notice(problem, "warning")):
        session.state(State).news.append(f"[{problem}]")


async def tell_user_early(session: Session, servers: Iterable[Server]) -> None:
    """While a command runs. Test suites open many ephemeral ports, each for a moment."""
    for server in tuple(servers):
        has_lasted = not session.busy and time.monotonic() - server.since > LASTING_SECONDS
        if server.port < FIRST_EPHEMERAL_PORT or has_lasted:
            await _tell_user_of(session, server)


async def news(session: Session, only_problems: bool = False) -> str:
    """What the model has yet to hear. Servers that have come and gone are left out."""
    state, lines = session.state(State), []
    state.jobs = list(filter(session.processes.is_running, state.jobs))
    for bridge in tuple(state.bridges.values()):
        may_be_up = state.jobs or time.monotonic() - bridge.last_command > BRIEF_SECONDS
        if bridge.is_watching and may_be_up:
            await bridge.publish()
        for server in tuple(bridge.servers.values()):
            await _tell_user_of(session, server)
            if server.model_knows != server.problem and (server.problem or not only_problems):
                server.model_knows = server.problem
                lines.append(_for_model(server))
    if len(lines) > MAX_LINES:
        lines[MAX_LINES:] = [f"[Commands listen on {len(lines) - MAX_LINES} more new ports.]"]
    if not only_problems:
        lines += state.news
        state.news.clear()
    return "\n".join(lines)


def _for_model(server: Server) -> str:
    if server.problem:
        return (
            f"[The user cannot open localhost:{server.port}, on which a command listens in the "
            f"sandbox: {server.problem}. Your commands still reach it.]"
        )
    return f"[localhost:{server.port} is open to the user too, while the command listens on it.]"


async def _tell_user_of(session: Session, server: Server) -> None:
    if server.user_knows == server.problem:
        return
    server.user_knows = server.problem
    action = (await session.processes.ports()).get(server.port)
    command = textwrap.shorten(action.effects.command or "", 80, placeholder=" …") if action else ""
    named = f" ({command})" if command else ""
    notice = Notice(f"A command's server is open at localhost:{server.port}{named}.")
    if server.problem:
        text = f"A command{named} listens on port {server.port}, which is not open on this computer"
        notice = Notice(f"{text}: {server.problem}.", "warning")
    _tell_user(session, notice)


def _tell_user(session: Session, notice: Notice) -> bool:
    told = session.state(State).told_user
    if notice.text in told or len(told) > MAX_LINES:
        return False
    told.add(notice.text)
    if len(told) > MAX_LINES:
        notice = Notice("No more is said about ports until the next command.")
    root(session).emit(notice)
    return True


def clash(session: Session, command: str | None, output: str) -> str:
    """The cause, if a command could not listen on a port because a mirror has it."""
    tail, state = output[-4000:], session.state(State)
    if "in use" not in tail and "EADDRINUSE" not in tail:
        return ""
    complaints = "\n".join(IN_USE.findall(tail))
    mirrored = {port for bridge in state.bridges.values() for port in bridge.mirrors}
    own = {port for bridge in state.bridges.values() for port in bridge.servers}
    # Many programs do not say which port they wanted, but their command line may. A job's output
    # comes without one, and is most likely that of a recent command.
    for text in (complaints, *([command] if command else reversed(state.commands))):
        if named := set(_numbers(text)) & (mirrored | own):
            return "\n".join(_taken(session, port) for port in sorted(named & mirrored))
    if mirrored and re.search("(?i)address (already )?in use|EADDRINUSE", complaints):
        ports = ", ".join(map(str, sorted(mirrored)[: 2 * MAX_LINES]))
        return f"[Programs outside the sandbox have taken these ports, in here too: {ports}.]"
    return ""


def _taken(session: Session, port: int) -> str:
    if port in published_ports(session):
        return f"[Port {port} is taken by an earlier job of this session, or another agent's.]"
    text = f"A command could not listen on port {port}: a program on this computer has taken it."
    _tell_user(session, Notice(text, "warning"))
    return f"[Port {port} is taken by a program on the user's computer. Use another port.]"


def _numbers(text: str) -> Iterator[int]:
    return map(int, re.findall(r"(?<![\w.])\d{2,5}\b", text))
