"""AGENTS.md: the user's own, then one for each folder from the project's root down."""

import os
from collections.abc import Iterator
from pathlib import Path

from pegboard import PromptLayer, Session, ToolError

NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")
MAX_BYTES = 256 << 10


def instruction_layers(session: Session) -> Iterator[PromptLayer]:
    board = session.board
    # A sub-agent may work in a copy of the project.
    cwd = board.cwd if board.cwd.is_relative_to(board.project) else board.project
    downward = [*reversed(cwd.parents), cwd]
    inside = [folder for folder in downward if folder.is_relative_to(board.project)]
    for folder in dict.fromkeys([board.folders.config, *inside]):
        path = next(filter(os.path.isfile, (folder / name for name in NAMES)), None)
        if path and (text := _text(session, path, is_users=folder == board.folders.config)):
            label = session.files.label(path)
            yield PromptLayer(label, f"Instructions from {label}:\n\n{text}", order=70)


def _text(session: Session, path: Path, is_users: bool) -> str:
    try:
        # A clone's link could otherwise send any file of the user's to the model.
        if not is_users and not path.resolve().is_relative_to(session.board.project):
            raise ToolError("it is a link that leads out of the project")
        if path.stat().st_size > MAX_BYTES:
            session.warn(f"{path} is over {MAX_BYTES >> 10} KiB, so the model is only told of it.")
            return f"This file is too long to include. Read it in parts: {path}"
        data = path.read_bytes() if is_users else session.files.read(path)
        return data.decode("utf-8-sig").replace("\r\n", "\n").strip()
    except UnicodeDecodeError:
        session.warn(f"{path} is left out: it is not UTF-8 text. Save it as UTF-8.")
    except (OSError, ToolError) as error:
        session.warn(f"{path} is left out: {error}")
    return ""
