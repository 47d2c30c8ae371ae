"""`--worktree`. There is no session yet, and so no sandbox: git runs disarmed."""

import os
import subprocess
import sys
import time
from pathlib import Path

from pegboard import Board, ConfigError, printable
from pegboard_git._disarm import LIST_FILTERS, disarming, find_git


def new_worktree(board: Board) -> Path:
    """Check out HEAD on a new branch, beside the repository, and say where."""
    project = board.project
    if not (project / ".git").exists():
        raise ConfigError(f"--worktree needs a git repository, and {board.cwd} is in none.")
    program = find_git(board.environ, lambda path: path.is_relative_to(project))

    def git(*words: str, **variables: str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            [program, *words],
            cwd=project,
            env={**board.environ, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )

    name = f"{time.strftime('%m%d-%H%M')}-{os.urandom(2).hex()}"
    folder, branch = project.parent / f"{project.name}.worktrees" / name, f"pegboard/{name}"
    done = git(*LIST_FILTERS)
    if done.returncode in (0, 1):
        variables = disarming(board.environ, done.stdout)
        done = git("worktree", "add", "--quiet", "-b", branch, str(folder), "HEAD", **variables)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip()
        raise ConfigError(f"--worktree could not check out the last commit: {cause}")
    print(printable(f"Working in {folder}, on the branch {branch}."), file=sys.stderr)
    same_place = folder / board.cwd.relative_to(project)
    return same_place if same_place.is_dir() else folder
