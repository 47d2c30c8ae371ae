import socket

from pegboard import Session, Verdict


def pegboard_ports_verdict(session: Session, port: int, client: socket.socket) -> Verdict | None:
    """May a command connect to this port of the user's localhost? It waits for the answer.

    `client` is its connection, to be neither read nor closed. The connection goes through if there
    is an `allow` and no other verdict. The user and the model are told a refusal's reason: give
    none only if you tell the model yourself.
    """
    return None
