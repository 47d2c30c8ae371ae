import socket
from collections.abc import Iterable

from pegboard import Board, Session, Verdict


def pegboard_ports_verdict(session: Session, port: int, client: socket.socket) -> Verdict | None:
    """May a command connect to this port of the user's localhost? It waits for the answer.

    `client` is its connection, to be neither read nor closed. The connection goes through if there
    is an `allow` and no other verdict. The user and the model are told a refusal's reason: give
    none only if you tell the model yourself.
    """
    return None


def pegboard_ports_reserved(board: Board) -> Iterable[int] | None:
    """Name ports of the user's localhost on which no server of the agent may be opened."""
