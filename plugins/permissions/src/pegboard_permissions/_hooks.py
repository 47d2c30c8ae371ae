from pegboard import Session, Verdict


def pegboard_permissions_address(session: Session, address: str, port: int) -> Verdict | None:
    """Say what you know of a TCP port at an IP address, before the agent is connected to it.

    A `deny` holds against every rule and answer. An `allow` says that this port of localhost leads
    to a server of the session's own, which needs no question.
    """
    return None
