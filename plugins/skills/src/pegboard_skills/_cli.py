"""`pegboard skills`."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from pegboard import Board, ConfigError, PegboardError, printable, suggest
from pegboard_skills._documents import Skill, read_skill
from pegboard_skills._finding import SKILL_FILE, Finder, skill_files

LISTED = ("name", "description", "folder", "always", "user_only")


async def run(board: Board, arguments: Namespace) -> None:
    if arguments.verb == "list":
        skills = await Finder(board, _warn, lambda *_: None).skills()
        _list([skills[name] for name in sorted(skills)], arguments.json)
        return
    home = (
        board.project / ".pegboard/skills" if arguments.project else board.folders.config / "skills"
    )
    if arguments.project and not home.resolve().is_relative_to(board.project):
        raise ConfigError(f"{home} is a link that leads out of the project.")
    if arguments.verb == "remove":
        _remove(home, arguments.name)
        return
    with tempfile.TemporaryDirectory() as scratch:
        _add(_fetch(board, arguments.source, Path(scratch)), home)


def _warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def _list(skills: list[Skill], as_json: bool) -> None:
    if as_json:
        rows = [{key: getattr(each, key) for key in LISTED} for each in skills]
        print(json.dumps(rows, indent=2, default=str))
        return
    for skill in skills:
        mark = " (user only)" if skill.user_only else " (always loaded)" if skill.always else ""
        print(printable(f"{skill.name}{mark}  {skill.folder}\n  {skill.description}"))
    if not skills:
        print("There are no skills. To add some: pegboard skills add FOLDER|URL")


def _fetch(board: Board, source: str, scratch: Path) -> Path:
    folder = board.cwd / os.path.expanduser(source)
    if folder.is_dir():
        return folder.resolve()
    if not re.match(r"\w+://|[\w.-]+@[\w.-]+:", source):
        raise ConfigError(f"{source} is neither a folder nor a git URL.")
    # The clone is named as git would name it, since a skill may take its folder's name.
    name = re.sub(r"\W", "-", re.split("[/:]", source.rstrip("/"))[-1].removesuffix(".git"))
    clone = scratch.resolve() / (name or "skill")
    argv = ["git", "clone", "--quiet", "--depth=1", "--", source, str(clone)]
    if subprocess.call(argv, cwd=scratch, env=board.environ):
        raise PegboardError(f"git could not clone {source}.")
    return clone


def _add(source: Path, home: Path) -> None:
    skills: dict[str, Skill] = {}
    for path in sorted(source.glob(SKILL_FILE)) or sorted(source.rglob(SKILL_FILE)):
        try:
            _check_links(path.parent)
            skill = read_skill(path, _warn)
            if skills.setdefault(skill.name, skill) is not skill:
                raise PegboardError(f"another here is named {skill.name} too")
        except (PegboardError, OSError) as error:
            _warn(f"The skill {path.relative_to(source)} is skipped: {error}.")
    if not skills:
        raise ConfigError("There is no SKILL.md there that can be used.")
    if taken := [name for name in skills if os.path.lexists(home / name)]:
        raise ConfigError(f"{home} has {', '.join(taken)} already. Nothing was added.")
    if any(home.resolve().is_relative_to(skill.folder) for skill in skills.values()):
        raise ConfigError(f"A skill cannot be copied into itself, and {home} is inside it.")
    home.mkdir(parents=True, exist_ok=True)
    for name, skill in skills.items():
        # Copied aside first, so that a failure leaves no half of a skill.
        with tempfile.TemporaryDirectory(prefix=".", dir=home) as aside:
            copy = Path(aside, name)
            shutil.copytree(
                skill.folder, copy, symlinks=True, ignore=shutil.ignore_patterns(".git")
            )
            copy.rename(home / name)
        print(printable(f"Added {name} in {home / name}."))


def _check_links(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(folder):
            raise PegboardError(f"{path.name} is a link that leads out of it")


def _remove(home: Path, name: str) -> None:
    folders = {path.parent.name: path.parent for path in skill_files(home)}
    if name not in folders:
        raise ConfigError(f"There is no skill {name} in {home}.{suggest(name, folders)}")
    if folders[name].is_symlink():
        folders[name].unlink()
    else:
        shutil.rmtree(folders[name])
    print(printable(f"Removed {folders[name]}."))
