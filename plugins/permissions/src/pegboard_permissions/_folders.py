"""Adding a folder to the workspace of a running session."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pegboard import PegboardError, Session
from pegboard_guards import can_set, home_folder, require_settable
from pegboard_permissions._state import State, refresh_protection


async def add_folder(session: Session, folder: Path) -> None:
    """Its parent sessions get it too: to the user, a session and its sub-agents are one."""
    if not folder.is_dir():
        raise PegboardError(f"{folder} is not a folder.")
    require_settable(session, "add_dirs", _add_dirs_with(session, folder))
    if not _would_open(session, folder, [folder]):
        raise PegboardError(f"{folder} is hidden or protected, so it cannot be added.")
    policy = session.limits.policy
    if folder not in policy.writable:
        session.limits.policy = replace(policy, writable=(*policy.writable, folder))
        await refresh_protection(session)
    if session.parent:
        await add_folder(session.parent, folder)
    session.state(State).is_adjusted = True


def remove_folder(session: Session, folder: Path) -> None:
    policy = session.limits.policy
    kept = tuple(each for each in policy.writable if each != folder)
    session.limits.policy = replace(policy, writable=kept)


def folder_to_offer(session: Session, paths: Sequence[Path]) -> Path | None:
    """The folder whose adding would allow these writes: their repository, or else their own."""
    outside = [path for path in paths if not session.limits.can_write(path)]
    if not outside or session.limits.mode != "workspace-write":
        return None
    common = Path(os.path.commonpath([path.parent for path in outside]))
    # A single keypress must not make the home folder writable. That takes /add-dir.
    wide = {*(own := home_folder(session.board).resolve()).parents, own, Path("/tmp").resolve()}
    above = [each for each in (common, *common.parents) if each.is_dir() and each not in wide]
    folder = next((each for each in above if (each / ".git").exists()), next(iter(above), None))
    if folder and folder.name and _would_open(session, folder, outside):
        return folder if can_set(session, "add_dirs", _add_dirs_with(session, folder)) else None
    return None


def _would_open(session: Session, folder: Path, paths: Sequence[Path]) -> bool:
    policy = session.limits.policy
    if not policy.can_read(folder) or any(map(folder.is_relative_to, policy.read_only)):
        return False
    read_only = (*policy.read_only, folder / ".git", folder / ".pegboard", folder / ".mcp.json")
    opened = replace(policy, writable=(*policy.writable, folder), read_only=read_only)
    return all(map(opened.can_write, paths))


def _add_dirs_with(session: Session, folder: Path) -> list[str]:
    return [*session.config.add_dirs, str(folder)]
