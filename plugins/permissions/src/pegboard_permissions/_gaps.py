"""Telling the user of what is not enforced, as soon as that is so."""

from collections.abc import Iterator

from pegboard import Session
from pegboard_guards import Protection
from pegboard_permissions._state import State, rules_of

UNPROTECTED = (
    "The protection plugin is off, and no other takes its place. Commands may read .env files, "
    "credentials and secret variables, change .git, and get past deny.read and deny.write."
)


def report_gaps(session: Session) -> None:
    told = session.state(State).gaps_told
    for gap in () if session.parent else _gaps(session):
        if gap not in told:
            told.add(gap)
            session.warn(gap)


def _gaps(session: Session) -> Iterator[str]:
    if not session.board.service(Protection):
        yield UNPROTECTED
    policy = session.limits.in_force
    hosts = [*rules_of(session, "deny", "domains"), *rules_of(session, "ask", "domains")]
    if hosts and (policy is None or policy.network):
        listed = ", ".join(f"{rule.decision}.domains `{rule.text}`" for rule in hosts)
        why = "the network is open" if policy else "there is no sandbox"
        yield f"Commands can get past {listed}: {why}."
