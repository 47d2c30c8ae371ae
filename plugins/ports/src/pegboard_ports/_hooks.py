import socket

from pegboard import Session, Verdict


def pegboard_ports_verdict(session: Session, port: int, client: socket.socket) -> Verdict | None:
    """May a command connect to this port of the user's localhost? It waits for the answer.

    `client` is its connection, to be neither read nor closed. The connection goes through if there
    is an `allow` and no other verdict. An implementation that refuses tells the model why.
    """
    return None
