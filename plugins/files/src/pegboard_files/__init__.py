"""The tools that read and change files."""

from pegboard import Session, Tool, hookimpl
from pegboard_files._mentions import Unread, attach
from pegboard_files._read import read
from pegboard_files._write import edit, write


@hookimpl
def pegboard_tools() -> list[Tool]:
    return [read, write, edit]


@hookimpl
def pegboard_session(session: Session) -> None:
    session.subscribe(session.state(Unread).hear)


@hookimpl(tryfirst=True)  # so that what is attached is counted toward the model's window
async def pegboard_before_request(session: Session) -> None:
    await attach(session)
