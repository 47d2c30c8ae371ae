from pegboard import Session


def pegboard_sharing_keep(session: Session) -> bool | None:
    """Return True if closing this idle session would end something, such as a background job.

    It then stays in this process, and other windows send their messages to it.
    """
