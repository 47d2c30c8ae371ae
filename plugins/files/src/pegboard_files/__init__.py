"""The tools that read and change files."""

from pegboard import Message, Session, Tool, hookimpl
from pegboard_files._mentions import attach_images
from pegboard_files._read import read
from pegboard_files._write import edit, write


@hookimpl
def pegboard_tools() -> list[Tool]:
    return [read, write, edit]


@hookimpl
async def pegboard_before_turn(session: Session, message: Message) -> None:
    await attach_images(session, message)
