"""A working tree of its own for a sub-agent.

It belongs to a clone that borrows the repository's objects, so the user's `.git` is never written
and git can run in the sandbox throughout.
"""

import asyncio
import os
import shlex
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from pegboard import Session, ToolError, replace_file

GIT_SECONDS = 300
MAX_PATCH_BYTES = 32 << 20
AUTHOR = ("-c", "user.name=Pegboard", "-c", "user.email=pegboard@localhost")
DIFF = ("diff-index", "--cached", "--patch", "--binary")


@dataclass
class Worktree:
    cwd: Path
    outcome: str = ""
    """Once it is closed: what was changed in it, and how to apply that."""


@asynccontextmanager
async def open_worktree(session: Session) -> AsyncIterator[Worktree]:
    """It starts as the workspace is now, with what is uncommitted, less what is ignored."""
    source = session.cwd
    root = next((each for each in (source, *source.parents) if (each / ".git").exists()), None)
    if root is None:
        raise ToolError("A worktree needs a git repository. Leave out worktree.")
    name = f"task-{os.urandom(4).hex()}"
    top = session.limits.policy.temp / name
    tree = Worktree(top / source.relative_to(root))
    try:
        base = await _copy(session, root, top)
        tree.cwd.mkdir(parents=True, exist_ok=True)
        try:
            yield tree
        except BaseException:
            if saved := await _save_patch(session, top, base, name):
                session.warn(f"The sub-agent's unfinished change is in {saved}")
            raise
        tree.outcome = "It changed nothing."
        if saved := await _save_patch(session, top, base, name):
            # From a folder below the root, git would silently skip the files outside it.
            git = "git" if root == source else f"git -C {shlex.quote(str(root))}"
            apply = f"{git} apply {shlex.quote(str(saved))}"
            diff = saved.read_text(encoding="utf-8", errors="replace")
            tree.outcome = f"Its change is not applied. To apply it, run: {apply}\n\n{diff}"
    finally:
        await asyncio.to_thread(shutil.rmtree, top, ignore_errors=True)


async def _copy(session: Session, root: Path, top: Path) -> str:
    """Returns the commit that the copy starts from."""
    await _git(session, root, "clone", "--quiet", "--shared", "--no-checkout", ".", str(top))
    has_head = bool(await _git(session, top, "rev-list", "--all", "--max-count=1"))
    await _git(session, top, "read-tree", "HEAD" if has_head else "--empty")
    places = [f"--git-dir={top / '.git'}", f"--work-tree={root}"]
    if (excluded := root / ".git/info/exclude").is_file():
        places += ["-c", f"core.excludesFile={excluded}"]
    # A file that the sandbox hides cannot be read, which git reports with status 1.
    await _git(session, root, *places, "add", "--all", "--ignore-errors", fine=(0, 1))
    listed = await _git(session, top, "ls-files", "-z")
    names = map(os.fsdecode, filter(None, listed.split(b"\0")))
    if hidden := [name for name in names if not session.limits.can_read(root / name)]:
        await _git(session, top, "update-index", "--force-remove", "--", *hidden)
    await _git(session, top, "checkout-index", "--all")
    contents = (await _git(session, top, "write-tree")).decode().strip()
    parent = ("-p", "HEAD") if has_head else ()
    commit = ("commit-tree", "--no-gpg-sign", *parent, "-m", "Uncommitted work", contents)
    base = (await _git(session, top, *AUTHOR, *commit)).decode().strip()
    await _git(session, top, "update-ref", "HEAD", base)
    return base


async def _save_patch(session: Session, top: Path, base: str, name: str) -> Path | None:
    await _git(session, top, "add", "--all", "--ignore-errors", fine=(0, 1))
    if not (patch := await _git(session, top, *DIFF, base)):
        return None
    # Commands can read this folder, and it outlives the session.
    path = session.board.folders.cache / "output" / f"{name}.patch"
    replace_file(path, patch, 0o600)
    return path


async def _git(session: Session, cwd: Path, *words: str, fine: tuple[int, ...] = (0,)) -> bytes:
    process = await session.processes.start(["git", *words], cwd=cwd, pipes=True)
    output = bytearray()
    assert process.stderr is not None
    errors = asyncio.create_task(process.stderr.read())
    try:
        async with asyncio.timeout(GIT_SECONDS):
            while data := await process.stdout.read(1 << 16):
                output += data
                if len(output) > MAX_PATCH_BYTES:
                    raise ToolError(f"The worktree's change is over {MAX_PATCH_BYTES >> 20} MiB.")
            status, said = await process.wait(), await errors
    except TimeoutError:
        raise ToolError(f"git took over {GIT_SECONDS} s in the worktree.") from None
    finally:
        process.stop()
        errors.cancel()
    if status not in fine:
        raise ToolError(f"git failed in the worktree: {said.decode(errors='replace')[-500:]}")
    return bytes(output)
