"""Where skills and commands are. Of two with one name, the project's wins."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from pegboard import Board, PegboardError
from pegboard_skills._documents import NAME, Skill, Warn, parse, read, read_skill
from pegboard_text import Document

SHARED = (".agents/skills", ".claude/skills")
SKILL_FILE = "[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"
COMMANDS = ".pegboard/commands/"


def pegboard_skills_folders() -> Iterable[Path] | None:
    """Supply folders that hold skills. This is how a pip package ships some."""


async def find_skills(board: Board, warn: Warn) -> dict[str, Skill]:
    home = Path(board.environ.get("HOME") or os.path.expanduser("~"))
    users = [board.folders.config / "skills", *(home / name for name in SHARED)]
    projects = [board.project / name for name in (".pegboard/skills", *SHARED)]
    packaged: list[Path] = []
    try:
        for folders in await board.call_hook(pegboard_skills_folders):
            packaged += map(Path, folders or ())
    except PegboardError as error:
        warn(str(error))

    skills: dict[str, Skill] = {}
    for folder in dict.fromkeys([*projects, *users, *packaged]):
        for path in skill_files(folder):
            try:
                # A clone's link could otherwise send any file of the user's to the model.
                cloned = folder in projects and folder not in users
                if cloned and not path.resolve().is_relative_to(board.project):
                    raise PegboardError("it is a link that leads out of the project")
                skill = read_skill(path, warn)
                skills.setdefault(skill.name, skill)
            except (PegboardError, OSError, RuntimeError) as error:
                warn(f"The skill {path} is skipped: {error}.")
    return dict(sorted(skills.items()))


def skill_files(folder: Path) -> list[Path]:
    inner = sorted(folder.glob(f"*/{SKILL_FILE}")) if os.path.isdir(folder) else []
    return [path for path in inner if not path.parent.name.startswith(".")]


def find_commands(board: Board, warn: Warn) -> dict[str, Document]:
    own = board.folders.config / "commands"
    users = sorted(own.rglob("*.md")) if os.path.isdir(own) else []
    sources: list[tuple[str, Path, bytes | None]] = [
        (path.relative_to(own).as_posix(), path, None) for path in users
    ]
    sources += [
        (name.removeprefix(COMMANDS), board.project / name, data)
        for name, data in board.trusted_files.items()
        if name.startswith(COMMANDS) and name.endswith(".md")
    ]
    commands = {}
    for relative, path, data in sources:
        parts = relative.removesuffix(".md").split("/")
        try:
            if not all(re.fullmatch(NAME, part) for part in parts):
                raise PegboardError("a name is up to 64 letters, digits and dashes")
            document = parse(read(path) if data is None else data, path, warn)
            if not document.body:
                raise PegboardError("it has no text to send")
            commands[":".join(parts)] = document
        except (PegboardError, OSError) as error:
            warn(f"The command {path} is skipped: {error}.")
    return commands
