"""Where the sandbox has no loopback of its own: one question, at the first blocked connection."""

import re
import sys
from dataclasses import replace

from pegboard import Choice, Layer, Notice, Question, Session
from pegboard_ports._remedies import remedy
from pegboard_ports._state import State, root

REFUSED = re.compile(r"(?i)operation not permitted|\bEPERM\b")
ABOUT_A_SOCKET = re.compile(r"(?i)socket|\b(listen|bind|connect|dial)|TcpListener|TcpStream")
UNREACHED = re.compile(
    r"Failed to connect to (localhost|127\.0\.0\.1)|Couldn't connect to server"
    r"|Could not resolve host|Temporary failure in name resolution|EAI_AGAIN"
)
NEARBY = 300

PROBLEM = (
    "The sandbox blocked a command from using a local port or the network. Here it cannot tell "
    "the two apart, as that takes bubblewrap."
)
CHOICES = (
    Choice("y", "open the whole network to commands, for this session"),
    Choice("n", "keep it closed"),
)
OPENED = "[The sandbox blocked a socket. The user has now opened the network: run it again.]"
CLOSED = (
    "[On this computer the sandbox blocks every TCP and UDP socket, even on localhost. {why}, and "
    "the user has been shown how to mend the sandbox. Do what needs no socket, and say in your "
    "answer what you could not run.]"
)


async def after_output(session: Session, output: str) -> str:
    """What to tell the model, if that is the output of a command that was kept from a socket."""
    if not (await _has_no_sockets(session) and _shows_block(output[-8000:])):
        return ""
    state = root(session).state(State)
    if not state.why_closed:
        # Set before asking, so that parallel sub-agents do not ask as well.
        state.why_closed = "The user has not opened the network"
        state.why_closed = await _offer(session)
    return CLOSED.format(why=state.why_closed) if state.why_closed else OPENED


async def _has_no_sockets(session: Session) -> bool:
    policy = session.limits.in_force
    if sys.platform != "linux" or policy is None or policy.network:
        return False
    given = await session.limits.guarantees()
    return "network" in given and "loopback" not in given


def _shows_block(output: str) -> bool:
    places = (found.start() for found in REFUSED.finditer(output))
    around = (output[max(place - NEARBY, 0) : place + NEARBY] for place in places)
    return any(map(ABOUT_A_SOCKET.search, around)) or bool(UNREACHED.search(output))


async def _offer(session: Session) -> str:
    """Why the network stays closed, or nothing if the user opens it."""
    advice, user = remedy(session.board), root(session)
    if not session.board.extended(Layer("your answer", {"network": True})).config.network:
        user.warn(f"{PROBLEM} Your administrator keeps the network closed.\n{advice}")
        return "The administrator keeps the network closed"
    if not session.interactive or session.approval == "never":
        user.warn(f"{PROBLEM}\n{advice}\nOr open the whole network with --config network=true.")
        return "Nobody can be asked to open the network"
    answer = await session.ask(Question(f"{PROBLEM} Open the network?", CHOICES, advice))
    if answer is None or answer.key != "y":
        user.emit(Notice("The network stays closed to commands."))
        return "The user chose to keep the network closed"
    user.emit(Notice("The network is open to commands for this session."))
    each: Session | None = session
    while each:
        each.limits.policy = replace(each.limits.policy, network=True)
        each = each.parent
    return ""
