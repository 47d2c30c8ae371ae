"""For those who come from another agent: a report of what is set up for it and not used here."""

from functools import partial

from pegboard import Checkup, Session, hookimpl
from pegboard_compat import _report
from pegboard_compat._leftovers import name_leftovers
from pegboard_setup import OtherAgents

__all__: list[str] = []


@hookimpl
def pegboard_settings() -> type:
    return OtherAgents


@hookimpl
def pegboard_services() -> list[object]:
    return [_report.Report()]


@hookimpl(trylast=True)  # The other plugins have then named what they do not use.
def pegboard_session(session: Session) -> None:
    if not session.parent:
        name_leftovers(session)
        _report.tell_of_changes(session)


@hookimpl
def pegboard_checkups(session: Session) -> list[Checkup]:
    return [Checkup("Found and not used", partial(_report.findings, session))]
