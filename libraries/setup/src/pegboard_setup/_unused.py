"""Telling the user of what was found and is not used."""

from typing import Protocol, runtime_checkable

from pegboard import Session


@runtime_checkable
class UnusedReport(Protocol):
    """The service that gathers what `not_used` is told. Without one, each is a warning."""

    def add_unused(self, session: Session, what: str, why: str) -> None: ...


def not_used(session: Session, what: str, why: str) -> None:
    """Name a file, or a key of one, that has no effect here. Call it from `pegboard_session`.

    Give the same `why` for things of one kind, which are then listed together. A mistake that
    the user should mend is for `session.warn` instead.
    """
    if session.parent:
        return
    if report := session.board.service(UnusedReport):
        report.add_unused(session, what, why)
    else:
        session.warn(f"{what} is not used: {why}.")
