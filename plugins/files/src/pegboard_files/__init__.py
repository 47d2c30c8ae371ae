"""The tools that read and change files."""

from pegboard import Tool, hookimpl
from pegboard_files._read import read
from pegboard_files._write import edit, write


@hookimpl
def pegboard_tools() -> list[Tool]:
    return [read, write, edit]
