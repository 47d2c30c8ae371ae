"""The second sandbox, in which an approved git command may write the repository."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pegboard import SandboxPolicy, Session

# Through these, git could later be made to run a program outside the sandbox.
STEERING = ("config", "config.worktree", "hooks", "commondir", "gitdir", "modules", "worktrees")


def repositories(session: Session) -> Iterator[Path]:
    """The git folders of the project and of added folders. A linked worktree has two."""
    for root in dict.fromkeys((session.board.project, *session.limits.policy.writable)):
        dot_git = root / ".git"
        if dot_git.is_symlink():
            continue
        if dot_git.is_dir():
            yield dot_git
        elif named := _pointer(dot_git, "gitdir:"):
            # The agent may have written this file, so the other end has to bear it out.
            common = named.parent.parent
            if _pointer(named / "gitdir") == dot_git and (common / "objects").is_dir():
                yield from (common, named)
            elif any(named.is_relative_to(above / ".git/modules") for above in root.parents):
                yield named


def _pointer(path: Path, prefix: str = "") -> Path | None:
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size < 4096:
            text = os.fsdecode(path.read_bytes()).removeprefix(prefix).strip()
            return Path(os.path.realpath(path.parent / text))
    return None


@contextmanager
def git_limits(session: Session) -> Iterator[SandboxPolicy]:
    policy, folders = session.limits.policy, list(repositories(session))
    with ExitStack() as stack:
        for folder in folders:
            stack.enter_context(_own_commondir(folder))
        steering = (folder / name for folder in folders for name in STEERING)
        kept = [path for path in steering if path.exists() or path.name == "hooks"]
        read_only = (*(path for path in policy.read_only if path not in folders), *kept)
        yield replace(policy, writable=(*policy.writable, *folders), read_only=read_only)


@contextmanager
def _own_commondir(folder: Path) -> Iterator[None]:
    """A new `commondir` would redirect the config and hooks, and only what exists can be kept."""
    path = folder / "commondir"
    with suppress(OSError), path.open("x") as file:
        file.write(".\n")
    try:
        yield
    finally:
        if folder.parent.name != "worktrees":  # where it belongs
            with suppress(OSError):
                path.unlink()
