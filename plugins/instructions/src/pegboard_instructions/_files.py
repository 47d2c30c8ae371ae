"""AGENTS.md: the user's own, one for each folder down to the working folder, and those below it."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pegboard import Note, PromptLayer, Session, ToolError
from pegboard_instructions._settings import Settings

NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")
MAX_BYTES = 256 << 10
MAX_MATCHES = 100


class Visited:
    """The folders whose instructions were looked for, in this turn."""

    def __init__(self) -> None:
        self.folders: set[Path] = set()


def instruction_layers(session: Session) -> Iterator[PromptLayer]:
    board = session.board
    # A sub-agent's worktree is outside the project, whose instructions hold there too.
    folders = [board.folders.config, board.project, *_downward(board.project, board.cwd)]
    paths = [*filter(None, map(_file_in, folders)), *_context_paths(session)]
    for path in dict.fromkeys(paths):
        is_users = path.parent == board.folders.config or not path.is_relative_to(board.project)
        if text := _text(session, path, is_users):
            label = session.files.label(path)
            yield PromptLayer(label, f"Instructions from {label}:\n\n{text}", order=70)


def add_nested(session: Session, touched: Iterable[Path]) -> None:
    """Append the instructions of folders that are touched for the first time."""
    board, visited = session.board, session.state(Visited).folders
    for target in touched:
        for folder in _downward(board.project, target):
            if folder in visited or board.cwd.is_relative_to(folder):
                continue
            visited.add(folder)
            path = _file_in(folder)
            if path and (text := _text(session, path, is_users=False)):
                label = session.files.label(path)
                note = Note(f"Instructions from {label}, for that folder:\n\n{text}", pin=label)
                if all(entry.data != note for entry in session.log.path()):
                    session.log.append(note)


def _downward(root: Path, path: Path) -> list[Path]:
    return [each for each in (*reversed(path.parents), path) if each.is_relative_to(root)]


def _file_in(folder: Path) -> Path | None:
    return next(filter(os.path.isfile, (folder / name for name in NAMES)), None)


def _context_paths(session: Session) -> Iterator[Path]:
    root = session.board.project
    for pattern in session.board.settings(Settings).context_paths:
        import glob

        named = os.path.expanduser(pattern)
        plain = os.path.isfile(root / named)
        matches = [named] if plain else sorted(glob.glob(named, root_dir=root, recursive=True))
        files = [Path(os.path.normpath(root / name)) for name in matches]
        files = [path for path in files if os.path.isfile(path)]
        if 0 < len(files) <= MAX_MATCHES:
            yield from files
        else:
            problem = f"over {MAX_MATCHES} files" if files else "no file"
            session.warn(f"{pattern} in context_paths is left out: it matches {problem}.")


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
