"""Where skills and commands are. Of two with one name, the project's wins."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pegboard import Board, PegboardError
from pegboard_setup import Pack, packs, reads_other_agents, users_folder
from pegboard_skills._documents import (
    NAME,
    Origin,
    Prompt,
    Skill,
    Warn,
    read,
    read_command,
    read_skill,
)

SKILL_FILE = "[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"
OWN_COMMANDS, CLAUDES_COMMANDS = ".pegboard/commands/", ".claude/commands/"


def pegboard_skills_folders() -> Iterable[Path] | None:
    """Supply folders that hold skills. This is how a pip package ships some."""


def shared_skill_folders(board: Board) -> list[str]:
    """Those that other agents read too, in a project and in the home folder."""
    theirs = [".claude/skills", ".codex/skills"] if reads_other_agents(board) else []
    return [".agents/skills", *theirs]


def command_folders(board: Board) -> list[str]:
    """A project's, the weaker first."""
    return [CLAUDES_COMMANDS, OWN_COMMANDS] if reads_other_agents(board) else [OWN_COMMANDS]


def skill_files(folder: Path) -> list[Path]:
    inner = sorted(folder.glob(f"*/{SKILL_FILE}")) if os.path.isdir(folder) else []
    return [path for path in inner if not path.parent.name.startswith(".")]


@dataclass
class Finder:
    board: Board
    warn: Warn
    not_used: Callable[[str, str], None]

    async def skills(self) -> dict[str, Skill]:
        """The nearest first."""
        skills: dict[str, Skill] = {}
        for path, origin in [*await self._loose_skills(), *self._skills_of_packs()]:
            try:
                # A clone's link could otherwise send any file of the user's to the model.
                if origin.within and not path.resolve().is_relative_to(origin.within):
                    place = "pack" if origin.prefix else "project"
                    raise PegboardError(f"it is a link that leads out of the {place}")
                skill = read_skill(path, self.warn, origin)
            except (PegboardError, OSError, RuntimeError) as error:
                self.warn(f"The skill {path} is skipped: {error}.")
            else:
                skills.setdefault(skill.name, skill)
        self._name_unused("skill", skills)
        return skills

    def commands(self) -> dict[str, Prompt]:
        commands = {}
        for relative, path, trusted, origin in self._command_files():
            parts = relative.removesuffix(".md").split("/")
            try:
                if not all(re.fullmatch(NAME, part) for part in parts):
                    raise PegboardError("a name is up to 64 letters, digits and dashes")
                data = read(path) if trusted is None else trusted
                command = read_command(":".join(parts), data, path, self.warn, origin)
            except (PegboardError, OSError) as error:
                self.warn(f"The command {path} is skipped: {error}.")
            else:
                commands[command.name] = command
        self._name_unused("command", commands)
        return commands

    async def _loose_skills(self) -> list[tuple[Path, Origin]]:
        board, shared = self.board, shared_skill_folders(self.board)
        home = Path(board.environ.get("HOME") or os.path.expanduser("~"))
        claudes, codexs = (users_folder(board, agent) / "skills" for agent in ("claude", "codex"))
        users = [board.folders.config / "skills", home / ".agents/skills"]
        users += [claudes, codexs] if reads_other_agents(board) else []
        above = [each for each in board.cwd.parents if each.is_relative_to(board.project)]
        projects = [
            folder / name
            for folder in (board.cwd, *above, board.project)
            for name in (".pegboard/skills", *shared)
        ]
        packaged: list[Path] = []
        try:
            for folders in await board.call_hook(pegboard_skills_folders):
                packaged += map(Path, folders or ())
        except PegboardError as error:
            self.warn(str(error))
        found = []
        for folder in dict.fromkeys([*projects, *users, *packaged]):
            origin = self._origin(is_claudes=folder == claudes or folder.parent.name == ".claude")
            if folder in projects and folder not in users:
                origin = origin._replace(within=board.project, may_run=board.trusted)
            found += [(path, origin) for path in skill_files(folder)]
        return found

    def _skills_of_packs(self) -> Iterator[tuple[Path, Origin]]:
        for pack in packs(self.board):
            for place in pack.places("skills", self.warn) or [pack.root]:
                for path in sorted(place.glob(SKILL_FILE)) or skill_files(place):
                    yield path, self._origin(is_claudes=True, pack=pack)

    def _command_files(self) -> Iterator[tuple[str, Path, bytes | None, Origin]]:
        """The weakest first. The project's are taken as they were when it was trusted."""
        board = self.board
        for pack in packs(board):
            for place in pack.places("commands", self.warn):
                for relative, path in _markdown(place):
                    yield relative, path, None, self._origin(is_claudes=True, pack=pack)
        users = {
            "codex/prompts": Origin(is_codexs=True, prefix="prompts:"),
            "claude/commands": self._origin(is_claudes=True),
            "commands": self._origin(is_claudes=False),
        }
        for folder, origin in users.items():
            for relative, path in _markdown(board.folders.config / folder):
                yield relative, path, None, origin
        for folder in command_folders(board):
            for name, data in board.trusted_files.items():
                if name.startswith(folder) and name.endswith(".md"):
                    origin = self._origin(is_claudes=folder == CLAUDES_COMMANDS)
                    yield name.removeprefix(folder), board.project / name, data, origin

    def _origin(self, is_claudes: bool, pack: Pack | None = None) -> Origin:
        variables = {"CLAUDE_PROJECT_DIR": str(self.board.project)}
        if pack:
            return Origin(variables | pack.variables, is_claudes, f"{pack.name}:", pack.root)
        return Origin(variables, is_claudes)

    def _name_unused(self, kind: str, found: Mapping[str, Prompt]) -> None:
        for prompt in found.values():
            for key, why in prompt.unused.items():
                self.not_used(f"{key} in the {kind} {prompt.name}", why)


def _markdown(place: Path) -> list[tuple[str, Path]]:
    """A file, or those in a folder, each with its path from there."""
    if os.path.isfile(place):
        return [(place.name, place)]
    paths = sorted(place.rglob("*.md")) if os.path.isdir(place) else []
    return [(path.relative_to(place).as_posix(), path) for path in paths]
